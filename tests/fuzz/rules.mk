# SPDX-License-Identifier: MIT
# `make test-fuzz` runs every tests/fuzz/<name>_fuzz.c under libFuzzer, ASan and UBSan, starting
# from tests/fuzz/corpus/<name>/, and with tests/fuzz/<name>.dict if there is one.
#
# One target, for longer:  make fuzz-config FUZZ_SECONDS=600 FUZZ_SEED=0
# More objects for one:    $(BUILD)/fuzz/tests/fuzz/x_fuzz: $(BUILD)/fuzz/tests/x/helper.o
# More libFuzzer options:  fuzz-x: FUZZ_OPTIONS += -max_len=2000

FUZZ_SECONDS ?= 5
FUZZ_SEED ?= 1
FUZZ_OPTIONS = -seed=$(FUZZ_SEED) -max_total_time=$(FUZZ_SECONDS) -timeout=30 -print_final_stats=1
FUZZ_FLAGS = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
FUZZED = $(BUILD)/fuzz
FUZZ_RUNS = $(patsubst tests/fuzz/%_fuzz.c,fuzz-%,$(wildcard tests/fuzz/*_fuzz.c))

test-fuzz: $(FUZZ_RUNS)

# libFuzzer writes to the first corpus only. That starts empty, so that runs are alike.
$(FUZZ_RUNS): fuzz-%: $(FUZZED)/tests/fuzz/%_fuzz
	@$(RM) -r $(FUZZED)/$*-corpus && mkdir $(FUZZED)/$*-corpus
	@$< $(FUZZ_OPTIONS) -artifact_prefix=$(FUZZED)/$*- \
		$(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) \
		$(FUZZED)/$*-corpus $(wildcard tests/fuzz/corpus/$*) 2>$(FUZZED)/$*.log || \
		{ tail -n 80 $(FUZZED)/$*.log; echo "not ok 1 - fuzz $*"; exit 1; }
	@echo "ok 1 - fuzz $*: $$(grep '^Done' $(FUZZED)/$*.log)"

$(FUZZED)/%_fuzz: $(FUZZED)/%_fuzz.o $(FUZZED)/libringlb.a
	$(CLANG) $(FUZZ_FLAGS) -fsanitize=fuzzer $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) -o $@ \
		$(LDLIBS)

$(FUZZED)/libringlb.a: $(SOURCES:%.c=$(FUZZED)/%.o)
	$(RM) $@
	$(AR) rcs $@ $^

$(FUZZED)/%.o: %.c | $(SKELETONS)
	@mkdir -p $(@D)
	$(CLANG) $(USER_FLAGS) $(CPPFLAGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MD -MP -c $< -o $@

.PHONY: test-fuzz $(FUZZ_RUNS)
