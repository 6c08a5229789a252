// SPDX-License-Identifier: MIT
#include "gateway/source.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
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

int source_add_interfaces(const struct source *source, struct config *config, struct error *error)
{
	for (size_t i = 0; i < source->interface_count; i++)
		if (add_interface(config, source->interfaces[i], error))
			return fail_within(error, "--interface");
	return 0;
}

static int add_flags(const struct source *source, struct config *config, struct error *error)
{
	if (source_add_interfaces(source, config, error))
		return -1;
	if (source->hook && settings_set(&gateway_settings, config, "hook", source->hook, error))
		return fail_within(error, "--hook");
	if (!config->interfaces.count)
		return fail(error,
			    "no interface to work on; give --interface IF, or `interfaces` in %s",
			    source->path ?: DEFAULT_CONFIG);
	return config_settle(config, error);
}

static struct config *load_file(const struct source *source, struct error *error)
{
	const char *path = source->path ?: DEFAULT_CONFIG;
	const int cause = access(path, R_OK) ? errno : 0;

	if (cause == ENOENT && !source->path)
		return config_new();
	if (cause != EACCES)
		return config_load(path, error);
	fail(error, "cannot read %s: " FILES_DENIED, path);
	return NULL;
}

struct config *source_load(const struct source *source, struct error *error)
{
	struct config *config = load_file(source, error);

	if (config && add_flags(source, config, error)) {
		config_free(config);
		return NULL;
	}
	return config;
}
