# SPDX-License-Identifier: MIT
# The manual pages. Their lists of commands and settings come from the program's own tables.
manuals: $(BUILD)/ringlb.8 $(BUILD)/ringlb.yaml.5

$(BUILD)/ringlb.8 $(BUILD)/ringlb.yaml.5: $(BUILD)/%: tools/manual/%.scd $(BUILD)/tools/manual/fill
	@tools/install-dependencies --check install
	$(BUILD)/tools/manual/fill <$< >$@.scd
	scdoc <$@.scd >$@

$(BUILD)/tools/manual/fill: $(BUILD)/tools/manual/fill.o $(BUILD)/libringlb.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(LDLIBS)

.PHONY: manuals
