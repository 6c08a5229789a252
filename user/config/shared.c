// SPDX-License-Identifier: MIT
#include "config/shared.h"

#include <stdlib.h>

#include "config/match.h"

static struct config *merge_quietly(const struct config *old_file, const struct config *effective,
				    const struct config *new_file)
{
	struct remarks dropped = { 0 };
	struct config *config = config_merge(old_file, effective, new_file, &dropped);

	remarks_free(&dropped);
	return config;
}

struct config *shared_overlay(const struct changes *shared, const struct config *file)
{
	return merge_quietly(shared->file, shared->effective, file);
}

/* Both versions in full: the file supplies the services that no command has touched. */
static struct changes complete(const struct changes *shared, const struct config *file)
{
	const struct changes whole = { config_copy(shared->file), config_copy(shared->effective) };
	const struct matches matches = match_entries(
		services_of(shared->file), services_of(shared->effective), services_of(file));

	for (size_t i = 0; i < matches.count; i++) {
		const struct versions *entry = &matches.items[i];

		if (entry->old_file || entry->effective)
			continue;
		config_add_service_copy(whole.file, entry->new_file);
		config_add_service_copy(whole.effective, entry->new_file);
	}
	free(matches.items);
	return whole;
}

bool shared_advance(const struct changes *shared, const struct config *file,
		    const struct config *wanted, struct changes *next)
{
	struct changes whole = complete(shared, file);
	struct config *before = shared_overlay(shared, file);
	struct config *stepped = merge_quietly(before, wanted, whole.effective), *after;
	bool faithful;

	*next = changes_between(whole.file, stepped);
	after = shared_overlay(next, file);
	faithful = config_equal(after, wanted);
	if (!faithful)
		changes_free(next);
	config_free(after);
	config_free(stepped);
	config_free(before);
	changes_free(&whole);
	return faithful;
}

bool shared_rests_on(const struct changes *shared, const struct config *file)
{
	struct config *config = shared_overlay(shared, file);
	struct changes own = changes_between(file, config);
	const bool same = config_equal(own.file, shared->file) &&
			  config_equal(own.effective, shared->effective);

	changes_free(&own);
	config_free(config);
	return same;
}
