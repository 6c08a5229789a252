# SPDX-License-Identifier: MIT
# What tests/system/upgrade.bats needs: the last release, and a library that kills a daemon halfway.
RELEASED_COMMIT = b3a14ec

released: $(BUILD)/released/ringlb $(BUILD)/released/kill_after.so

$(BUILD)/released/ringlb: tests/released/rules.mk | $(BUILD)/.checked
	+tests/released/build $(RELEASED_COMMIT) $@

$(BUILD)/released/kill_after.so: tests/released/kill_after.c | $(BUILD)/.checked
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) -shared -fPIC $< -o $@

test-vm-system: released

.PHONY: released
