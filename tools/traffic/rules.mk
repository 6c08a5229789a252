# SPDX-License-Identifier: MIT
$(BUILD)/traffic: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tools/traffic/*.c user/base/*.c))
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(LDLIBS)
