/* SPDX-License-Identifier: MIT */
/* How two configs differ, above all the effective one and the file: as data, and in words. */
#ifndef RINGLB_CONFIG_CHANGES_H
#define RINGLB_CONFIG_CHANGES_H

#include "base/remarks.h"
#include "config/settings.h"

/* The order of services and of backends does not matter. */
bool config_equal(const struct config *a, const struct config *b);
bool service_equal(const struct service *a, const struct service *b);

/* Adds a line for each difference: "backend web/a: weight 5 (file: 1)". */
void config_diff(const struct config *file, const struct config *effective,
		 struct remarks *changes);
/* The same for one step in time, gateway and all: "backend web/a: weight 5 (was 1)". */
void config_changes(const struct config *before, const struct config *after, struct remarks *lines);
/* Adds config_diff()'s line for one setting. `subject` is "backend web/a". */
void setting_diff(const struct setting *setting, const char *subject, const void *file,
		  const void *effective, struct remarks *changes);

struct subject {
	char text[sizeof("backend /") + 2 * NAME_SIZE];
};

/* "service web", or with a backend "backend web/a". */
struct subject subject_of(const struct service *service, const struct backend *backend);

/* Both versions of only those services that differ. */
struct changes {
	struct config *file, *effective;
};

struct changes changes_between(const struct config *file, const struct config *effective);
void changes_free(struct changes *changes);

#endif
