/* SPDX-License-Identifier: MIT */
/* Where the base config comes from: a file, and what the command line adds to it. */
#ifndef RINGLB_GATEWAY_SOURCE_H
#define RINGLB_GATEWAY_SOURCE_H

#include "config/model.h"

#define DEFAULT_CONFIG "/etc/ringlb/ringlb.yaml"

struct source {
	const char *path; /* NULL: DEFAULT_CONFIG, which may be missing */
	const char **interfaces;
	size_t interface_count;
	const char *hook; /* NULL: the file's */
};

struct config *source_load(const struct source *source, struct error *error);
int source_add_interfaces(const struct source *source, struct config *config, struct error *error);

#endif
