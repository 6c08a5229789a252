# SPDX-License-Identifier: MIT
# `make test-unit` runs every tests/unit/*_test.c under ASan and UBSan.
#
# Any source builds with the sanitizers as $(SANITIZED)/<path>.o. Another suite links the same way:
#   $(SANITIZED)/tests/x/x_test: $(SANITIZED)/tests/x/helper.o    # only if it has more objects
#   test-x: $(SANITIZED)/tests/x/x_test
#           $(call run_each,$^)
# The Makefile defines SANITIZED, so the order in which suites are included does not matter.

SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_TESTS = $(patsubst %.c,$(SANITIZED)/%,$(wildcard tests/unit/*_test.c))

# Runs all the programs, and fails at the end if any did. `make test` counts their TAP lines.
run_each = @status=0; for program in $(1); do \
	CMOCKA_MESSAGE_OUTPUT=TAP $$program || { echo "\# $$program failed"; status=1; }; \
	done; exit $$status

test-unit: $(UNIT_TESTS)
	$(call run_each,$^)

$(SANITIZED)/%_test: $(SANITIZED)/%_test.o $(SANITIZED)/libringlb.a
	$(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) -o $@ \
		$(LDLIBS) -lcmocka -lm

$(SANITIZED)/libringlb.a: $(SOURCES:%.c=$(SANITIZED)/%.o)
	$(RM) $@
	$(AR) rcs $@ $^

$(SANITIZED)/%.o: %.c | $(BUILD)/.checked $(SKELETONS)
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) -MD -MP -c $< -o $@

.PHONY: test-unit
