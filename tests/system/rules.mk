# SPDX-License-Identifier: MIT
# `make test-system` runs every tests/system/*.bats, as root. To run fewer:
#   make test-system BATS_FILES=tests/system/modes.bats BATS_FLAGS='--filter nat'
BATS_FILES ?= $(wildcard tests/system/*.bats)

lab: $(BUILD)/ringlb $(BUILD)/traffic $(BUILD)/tools/decapsulator/decapsulator.bpf.o

test-system: lab
	BUILD=$(BUILD) bats --tap --timing --print-output-on-failure $(BATS_FLAGS) $(BATS_FILES)

.PHONY: lab test-system
