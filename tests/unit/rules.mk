# SPDX-License-Identifier: MIT
# `make test-unit` runs every tests/unit/*_test.c under ASan and UBSan.

SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_TESTS = $(patsubst %.c,$(SANITIZED)/%,$(wildcard tests/unit/*_test.c))

test-unit: $(UNIT_TESTS)
	@printf '%s\n' $^ | $(call side_by_side,)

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
