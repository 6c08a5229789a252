// SPDX-License-Identifier: MIT
/* The packet path against its model. Needs root. */
#include "../packet/model.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* libFuzzer cannot see into the kernel, so each kind of outcome stands in as coverage. */
static uint8_t outcomes[ANSWERED + 1][DROP_REASON_COUNT][2]
	__attribute__((section("__libfuzzer_extra_counters"), used));

int LLVMFuzzerInitialize(int *argc __attribute__((unused)), char ***argv __attribute__((unused)))
{
	model_start(1);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct outcome *outcome = model_check(data, size);

	outcomes[outcome->fate][outcome->reason][outcome->punted] = 1;
	return 0;
}
