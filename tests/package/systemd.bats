#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# The package's life under systemd, which is the first process of a container on the lab's gateway.
# It changes /etc and /usr, so it is for tools/vm alone, whose writes end with the guest.

load ../system/helpers

on_gateway() {
	nsenter --target "$systemd" --mount --pid --net env -u RINGLB_SOCKET "$@"
}

ringlb() {
	on_gateway /usr/bin/ringlb "$@"
}

# With a database of its own: reading this machine's takes the guest minutes.
dpkg() {
	mkdir -p "$LAB_DIR/dpkg"
	on_gateway dpkg --admindir "$LAB_DIR/dpkg" --force-depends "$@" 2>&1 | tail -n 5
	return "${PIPESTATUS[0]}"
}

find_systemd() {
	systemd=$(pgrep --parent "$(<"$LAB_DIR/systemd.pid")")
}

# With no unit but the journal's, and none of a container image's bans on starting services.
boot_systemd() {
	rm -rf {/etc,/lib}/systemd/system/*.wants /lib/systemd/system-generators /usr/sbin/policy-rc.d
	printf '%s\n' '[Unit]' 'Wants=systemd-journald.service' >/etc/systemd/system/lab.target
	printf '%s\n' '[Manager]' 'DefaultTimeoutStartSec=10min' >/etc/systemd/system.conf
	lab_spawn systemd gateway unshare --pid --fork --mount-proc \
		env -i container=lab /lib/systemd/systemd --unit=lab.target
	wait_until find_systemd
	wait_until on_gateway systemctl --quiet is-active lab.target
}

daemon_pid() {
	on_gateway systemctl show --value --property MainPID ringlb
}

teardown() {
	[[ -n ${BATS_TEST_COMPLETED:-} || -z ${systemd:-} ]] || on_gateway journalctl --no-pager --lines 30
	lab_down
}

@test "package: it runs under systemd, an upgrade drops nothing, and removal detaches" {
	[[ $(findmnt --noheadings --output OPTIONS /) == *upperdir=/memory/* ]] ||
		fail 'this changes the whole system; run it with: make test-package'
	lab_up --backends 2
	boot_systemd
	package=("$BUILD"/ringlb_*.deb)
	dpkg --install "${package[@]}"
	assert_equal "$(daemon_pid)" 0

	cat >/etc/ringlb/ringlb.yaml <<-EOF
		interfaces: [front, back]
		flows: 4k
		group: adm
		services:
		  - {name: web, address: ${SERVICE[4]}, port: $ECHO_PORT, mode: dsr, check: {timeout: 5s, interval: 5s},
		     backends: [203.0.113.11]}
	EOF
	on_gateway systemctl enable --now ringlb
	assert_equal "$(stat --format %G /run/ringlb/control.sock)" adm
	wait_until backend_is web 203.0.113.11 health up
	hold held "${SERVICE[4]}" --count 20
	sed -i 's/203.0.113.11/&, 203.0.113.12/' /etc/ringlb/ringlb.yaml
	on_gateway systemctl reload ringlb
	wait_until backend_is web 203.0.113.12 health up
	ringlb backend drain web 203.0.113.11

	before=$(daemon_pid)
	dpkg --install "${package[@]}"
	on_gateway systemctl is-active ringlb
	(($(daemon_pid) != before))
	backend_is web 203.0.113.11 flows 20
	echo 'nonsense:' >>/etc/ringlb/ringlb.yaml
	run ! on_gateway systemctl reload ringlb
	on_gateway systemctl stop ringlb
	assert_reaches backend2 "${SERVICE[4]}"
	release held

	sed -i '$d' /etc/ringlb/ringlb.yaml
	on_gateway systemctl start ringlb
	dpkg --purge ringlb
	run -0 lab_in gateway ip link
	refute_output --partial xdp
	run -0 lab_in gateway tc qdisc show
	refute_output --partial clsact
	[[ ! -e /sys/fs/bpf/ringlb && ! -e /var/lib/ringlb ]]
}
