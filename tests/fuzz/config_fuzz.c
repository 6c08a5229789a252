// SPDX-License-Identifier: MIT
/*
 * The input is up to three config files with form feeds between them. Each is refused in one line,
 * or reads back equal once written. Three valid ones must merge into a valid config, and into the
 * same one by way of the stored state.
 */
#undef NDEBUG
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "config/file.h"
#include "config/state.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(const struct config *config)
{
	char *text = config_format(config);
	struct error error;
	struct config *again = config_parse(text, strlen(text), "again", &error);

	assert(again && config_equal(config, again));
	config_free(again);
	free(text);
}

static void check_merge(const struct config *old_file, const struct config *effective,
			const struct config *new_file)
{
	struct remarks dropped = { 0 };
	struct error error;
	char *state = state_format(old_file, effective);
	struct config *merged = config_merge(old_file, effective, new_file, &dropped);
	struct config *restored = state_restore(state, strlen(state), new_file, &dropped, &error);

	assert(restored && config_equal(merged, restored));
	check_round_trip(merged);
	config_diff(new_file, merged, &dropped);
	remarks_free(&dropped);
	config_free(restored);
	config_free(merged);
	free(state);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data, *const end = text + size;
	struct config *configs[3] = { 0 };
	struct remarks dropped = { 0 };
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(configs); i++) {
		const char *stop = memchr(text, '\f', end - text) ?: end;

		configs[i] = config_parse(text, stop - text, "input", &error);
		if (configs[i])
			check_round_trip(configs[i]);
		else
			assert(strstr(error.text, "input:") == error.text &&
			       !strchr(error.text, '\n'));
		text = stop + (stop < end);
	}
	if (configs[0] && configs[1] && configs[2])
		check_merge(configs[0], configs[1], configs[2]);
	if (configs[2])
		config_free(state_restore((const char *)data, size, configs[2], &dropped, &error));
	remarks_free(&dropped);
	for (size_t i = 0; i < ARRAY_SIZE(configs); i++)
		config_free(configs[i]);
	return 0;
}
