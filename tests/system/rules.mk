# SPDX-License-Identifier: MIT
# `make test-system` runs every tests/system/*.bats, as root. To run fewer:
#   make test-system BATS_FILES=tests/system/modes.bats BATS_FLAGS='--filter nat'
BATS_FILES ?= $(wildcard tests/system/*.bats)
# More than the CPUs, since the tests mostly wait.
BATS_JOBS ?= 4

lab: $(BUILD)/ringlb $(BUILD)/traffic $(BUILD)/tools/decapsulator/decapsulator.bpf.o

test-system: lab $(if $(filter %mutants.bats,$(BATS_FILES)),mutants) \
	     $(if $(filter %upgrade.bats,$(BATS_FILES)),released)
	BUILD=$(BUILD) bats --tap --timing --print-output-on-failure --jobs $(BATS_JOBS) \
		--no-parallelize-within-files $(BATS_FLAGS) $(BATS_FILES)

# The soak, the swap under load, the floods and the table's capacity, at a larger size.
soak: lab
	BUILD=$(BUILD) SOAK_CONNECTIONS=10000 SOAK_CHANGES=1000 SOAK_KILLS=100 SWAPS=300 \
		SHORT_CONNECTIONS=200000 \
		CAPACITY=1048576 FLOODED_CAPACITY=65536 timeout --signal INT 900 bats --tap --timing \
		--filter '^soak|tables swap|stated capacity|during an add|fastest flood|short connections' $(patsubst %,tests/system/%.bats,soak churn floods snat)

.PHONY: lab test-system soak
