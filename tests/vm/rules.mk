# SPDX-License-Identifier: MIT
# `make test-vm` runs on Debian's Linux 6.1 under QEMU: the packet tables, tests/vm, and the system
# tests that bear `# bats test_tags=vm`. Emulation is too slow for all of them, but takes any:
#   tools/vm bats tests/system/mtu.bats
VM_BATS = bats --tap --timing --print-output-on-failure
# Under emulation the verifier alone takes up to a minute at each start of the daemon.
VM_RUN = VM_TIMEOUT=3600 PATIENCE=300 BUILD=$(BUILD) BULK=500000 CMOCKA_MESSAGE_OUTPUT=TAP tools/vm

# The longest first, for a parallel make.
test-vm: test-vm-packet test-vm-only test-vm-system test-compilers

test-compilers: lab built-by-clang-14 built-by-clang-19 stack-clang-14 stack-clang-19
	BUILD=$(BUILD) $(VM_BATS) tests/vm/compilers.bats

# Emulation is too slow for every way. A system test has tc alone.
test-vm-packet: test-vm-packet-ipv4 test-vm-packet-ipv6

test-vm-packet-%: $(BUILD)/tests/packet/packet_test
	$(VM_RUN) sh -c "$< xdp '*$*:*' && $< batched '*$*: *lull*'"

test-vm-system: lab
	$(VM_RUN) $(VM_BATS) --filter-tags vm tests/system

test-vm-only: lab built-by-clang-14 built-by-clang-19
	$(VM_RUN) $(VM_BATS) tests/vm

# Only the BPF code is on trial, so the rest is compiled the quick way.
built-by-%: | $(BUILD)/.checked
	$(MAKE) BUILD=$(BUILD)/$* CLANG=$* CFLAGS=-O0 all

stack-%: | $(BUILD)/.checked
	@$* $(BPF_FLAGS) -S -fstack-usage bpf/balancer.bpf.c -o $(BUILD)/$*.s
	@tools/bpf-stack $(BUILD)/$*.su $(BUILD)/$*.s

.PHONY: test-vm test-compilers test-vm-packet test-vm-system test-vm-only
