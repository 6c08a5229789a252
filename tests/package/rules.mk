# SPDX-License-Identifier: MIT
# The package is checked here, and installed in the guest, where systemd can run it.
test-vm: test-package

test-package: deb lab
	BUILD=$(BUILD) $(VM_BATS) tests/package/checks.bats
	$(VM_RUN) $(VM_BATS) tests/package/systemd.bats

.PHONY: test-package
