# SPDX-License-Identifier: MIT
# Each tests/mutants/NAME.sed takes one mechanism out, and gives $(BUILD)/mutants/NAME.
mutants: $(patsubst tests/%.sed,$(BUILD)/%,$(wildcard tests/mutants/*.sed))

$(BUILD)/mutants/%: tests/mutants/%.sed $(BUILD)/ringlb
	+tests/mutants/build $< $(BUILD) $@

.PHONY: mutants
