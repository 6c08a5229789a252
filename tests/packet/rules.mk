# SPDX-License-Identifier: MIT
# `make test-packet` runs the BPF programs on packets of the tests' own making. It needs root.
#
# Some of the scenarios:  build/tests/packet/packet_test xdp '*nat ipv6: *fragment*'

PACKET_WAYS = xdp batched slow tc compare
PACKET_SOURCES = $(wildcard tests/packet/*.c)
PACKET_HARNESS = $(filter-out %_test.c %/main.c,$(PACKET_SOURCES))

test-packet: $(BUILD)/tests/packet/packet_test
	@printf '%s\n' $(PACKET_WAYS) | $(call side_by_side,$<)

$(BUILD)/tests/packet/packet_test: $(PACKET_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/libringlb.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(LDLIBS) -lcmocka

$(FUZZED)/tests/fuzz/packet_fuzz: $(PACKET_HARNESS:%.c=$(FUZZED)/%.o)
$(FUZZED)/tests/fuzz/packet_fuzz: LDLIBS += -lcmocka
fuzz-packet: FUZZ_OPTIONS += -max_len=64 -len_control=0

.PHONY: test-packet
