#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# What Debian's and systemd's own tools think of the package.

load ../system/helpers

@test "package: lintian has no error or warning" {
	run -0 lintian --fail-on error,warning --allow-root "$BUILD"/ringlb_*.deb
}

@test "package: the unit is valid, and its exposure is low" {
	cd "$BATS_TEST_TMPDIR"
	dpkg-deb --extract "$BUILD"/ringlb_*.deb root
	cp "$(find root -name ringlb.service)" .
	sed -i "s|=/usr/bin/|=$PWD/root/usr/bin/|" ringlb.service
	run -0 systemd-analyze verify --man=no ./ringlb.service
	assert_output ''
	run -0 systemd-analyze security --offline=true --threshold=35 ./ringlb.service
}
