# SPDX-License-Identifier: MIT
# make bench [CASES="tcp-1k nat ring"] [PEERS="name=PROG_ID"] [BENCH_FLAGS="--rounds 5"], as root.
BENCH = $(BUILD)/tools/bench
XDPBENCH_PARTS = xdpbench options cpus connections flows program script verify frame measure

bench: lab bench-tools $(BENCH)/tablewatch | root
	@BUILD='$(BUILD)' PEERS='$(PEERS)' BENCH_FLAGS='$(BENCH_FLAGS)' tools/bench/run $(CASES)

bench-hot-keys: lab | root
	@BUILD='$(BUILD)' tools/bench/hot-keys

bench-tools: $(BENCH)/xdpbench $(BENCH)/ringbench $(BUILD)/tests/system/faulty_balancer.bpf.o

# make bench-health [MODE=ipip] [CHECK=http], as root.
bench-health: lab $(BENCH)/tablewatch | root
	@BUILD='$(BUILD)' tools/bench/health '$(MODE)' '$(CHECK)'

$(BENCH)/tablewatch: $(BENCH)/tablewatch.o
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(LDLIBS)

test-system: bench-tools

$(BENCH)/xdpbench: $(XDPBENCH_PARTS:%=$(BENCH)/%.o) $(BUILD)/libringlb.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(LDLIBS) -lm -pthread

$(BENCH)/ringbench: $(BENCH)/ringbench.o $(BENCH)/measure.o $(BUILD)/libringlb.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(LDLIBS)

$(BENCH)/program.o tidy/tools/bench/program.c: $(BENCH)/feed.skel.h
$(BENCH)/program.o tidy/tools/bench/program.c: private USER_FLAGS += -isystem $(BENCH)

.PHONY: bench bench-health bench-hot-keys bench-tools
