// SPDX-License-Identifier: MIT
#include "daemon/source.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "config/file.h"
#include "config/settings.h"
#include "config/validate.h"

static int add_interface(struct config *config, const char *name, struct error *error)
{
	for (size_t i = 0; i < config->interfaces.count; i++)
		if (!strcmp(config->interfaces.items[i].text, name))
			return 0;
	return setting_parse(settings_find(&gateway_settings, "interfaces"), config, name, error);
}

static int add_interfaces(const struct source *source, struct config *config, struct error *error)
{
	for (size_t i = 0; i < source->interface_count; i++)
		if (add_interface(config, source->interfaces[i], error))
			return fail_within(error, "--interface");
	if (!config->interfaces.count)
		return fail(error,
			    "no interface to work on; give --interface IF, or `interfaces` in %s",
			    source->path ?: DEFAULT_CONFIG);
	return config_settle(config, error);
}

struct config *source_load(const struct source *source, struct error *error)
{
	const bool absent = !source->path && access(DEFAULT_CONFIG, F_OK) && errno == ENOENT;
	struct config *config =
		absent ? config_new() : config_load(source->path ?: DEFAULT_CONFIG, error);

	if (config && add_interfaces(source, config, error)) {
		config_free(config);
		return NULL;
	}
	return config;
}
