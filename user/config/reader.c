// SPDX-License-Identifier: MIT
#include "config/reader.h"

#include <string.h>

#include "config/client_pins.h"
#include "config/hosts.h"
#include "config/settings.h"
#include "config/suggest.h"
#include "config/validate.h"
#include "config/values.h"

static const char MERGE_KEY[] = "<<";

struct reader {
	const struct document *document;
	struct error *error;
};

/* A kind of map in the file. */
struct section {
	const char *title;
	const struct setting_table *table;
	const char *parts[4]; /* the keys that hold further sections */
};

static const struct section gateway_section = { "the config",
						&gateway_settings,
						{ "timeouts", "fleet", "services" } };
static const struct section timeout_section = { "'timeouts'", &timeout_settings, { 0 } };
static const struct section fleet_section = { "'fleet'", &fleet_settings, { 0 } };
static const struct section service_section = { "a service",
						&service_settings,
						{ "timeouts", "backends", "pins" } };
static const struct section check_section = { "'check'", &check_settings, { 0 } };
static const struct section backend_section = { "a backend", &backend_settings, { 0 } };
static const struct section pin_section = { "a pin", &client_pin_settings, { 0 } };

static int blame(const struct reader *reader, const struct node *node)
{
	return document_blame(reader->document, node->line, reader->error);
}

#define REFUSE(reader, node, ...) (fail((reader)->error, __VA_ARGS__), blame(reader, node))

static bool is_empty(const struct node *node)
{
	return !node || node->kind == NODE_EMPTY;
}

/* A list's items; any other node counts as a list of itself. */
static const struct node *item_at(const struct node *node, size_t index)
{
	if (node->kind == NODE_LIST)
		return index < node->count ? node->children[index] : NULL;
	return index ? NULL : node;
}

const struct node *map_find(const struct node *map, const char *key)
{
	const struct node *merged = NULL, *source, *found = NULL;

	if (map->kind != NODE_MAP)
		return NULL;
	for (size_t i = 0; i < map->count; i += 2) {
		if (!strcmp(map->children[i]->text, key))
			return map->children[i + 1];
		if (!strcmp(map->children[i]->text, MERGE_KEY))
			merged = map->children[i + 1];
	}
	for (size_t i = 0; merged && !found && (source = item_at(merged, i)); i++)
		found = map_find(source, key);
	return found;
}

static bool is_among(const char *const *words, const char *word)
{
	while (*words && strcmp(*words, word))
		words++;
	return *words;
}

static int check_key(const struct reader *reader, const struct section *section,
		     const struct node *key)
{
	struct suggestion suggestion = { .typed = key->text };

	if (key->kind == NODE_LIST || key->kind == NODE_MAP)
		return REFUSE(reader, key, "a key must be a word");

	const int group = (int)strcspn(key->text, "-");

	if (section == &service_section && (!strncmp(key->text, "check-", strlen("check-")) ||
					    !strncmp(key->text, "timeouts-", strlen("timeouts-"))))
		return REFUSE(reader, key, "'%.80s' belongs under '%.*s', as '%.80s'", key->text,
			      group, key->text, key->text + group + 1);
	if (settings_find(section->table, key->text) || is_among(section->parts, key->text) ||
	    !strcmp(key->text, MERGE_KEY))
		return 0;
	SETTINGS_FOREACH(setting, section->table)
		suggestion_offer(&suggestion, setting->key);
	for (const char *const *part = section->parts; *part; part++)
		suggestion_offer(&suggestion, *part);
	suggestion_fail(&suggestion, "key", reader->error);
	return blame(reader, key);
}

/* A map has few valid keys and ends at its first repeat, so comparing every pair is cheap. */
static int check_keys(const struct reader *reader, const struct section *section,
		      const struct node *map)
{
	if (map->kind == NODE_TEXT || map->kind == NODE_LIST)
		return REFUSE(reader, map, "%s must be 'key: value' pairs, such as '%s: ...'",
			      section->title, section->table->settings[0].key);
	for (size_t i = 0; i < map->count; i += 2) {
		const struct node *key = map->children[i], *source;

		if (check_key(reader, section, key))
			return -1;
		for (size_t j = 0; j < i; j += 2)
			if (!strcmp(map->children[j]->text, key->text))
				return REFUSE(reader, key, "repeated key '%s', first on line %u",
					      key->text, map->children[j]->line);
		if (strcmp(key->text, MERGE_KEY))
			continue;
		for (size_t j = 0; (source = item_at(map->children[i + 1], j)); j++)
			if (check_keys(reader, section, source))
				return -1;
	}
	return 0;
}

static int read_setting(const struct reader *reader, const struct setting *setting,
			const struct node *value, void *object)
{
	const struct node *item;

	if (value->kind == NODE_LIST && !setting_is_list(setting))
		return REFUSE(reader, value, "%s: takes one value, not a list", setting->key);
	for (size_t i = 0; (item = item_at(value, i)); i++) {
		if (item->kind != NODE_TEXT)
			return REFUSE(reader, item, "%s: expected a value, found %s", setting->key,
				      item->kind == NODE_EMPTY ? "nothing"
				      : item->kind == NODE_LIST
					      ? "a list"
					      : "a key; quote a value that ends in ':'");
		if (setting_parse(setting, object, item->text, reader->error))
			return blame(reader, item);
	}
	return 0;
}

static int read_section(const struct reader *reader, const struct section *section,
			const struct node *map, void *object)
{
	if (check_keys(reader, section, map))
		return -1;
	SETTINGS_FOREACH(setting, section->table) {
		const struct node *value = map_find(map, setting->key);

		if (is_empty(value) && setting->required)
			return REFUSE(reader, value ?: map, "%s needs a value for '%s'",
				      section->title, setting->key);
		if (is_empty(value))
			continue;
		if (value->kind == NODE_MAP && setting_is_of_check(setting)
			    ? read_section(reader, &check_section, value, object)
			    : read_setting(reader, setting, value, object))
			return -1;
	}
	return 0;
}

static int check_list(const struct reader *reader, const struct node *list, const char *key)
{
	if (is_empty(list) || list->kind == NODE_LIST)
		return 0;
	return REFUSE(reader, list, "'%s' must be a list; start each entry with '- '", key);
}

static int read_backend(const struct reader *reader, const struct node *node,
			struct backend *backend)
{
	if (node->kind != NODE_TEXT)
		return read_section(reader, &backend_section, node, backend);
	/* The short form, as on the command line. */
	if (!parse_backend_endpoint(node->text, backend, reader->error))
		return 0;
	fail_within(reader->error, "backend");
	return blame(reader, node);
}

/* For a service that is settled, so that its backends have their names. */
static int read_pins(const struct reader *reader, const struct node *list, struct config *config,
		     struct service *service)
{
	struct fault fault;

	if (is_empty(list))
		return 0;
	if (check_list(reader, list, "pins"))
		return -1;
	for (size_t i = 0; i < list->count; i++) {
		struct client_pin pin = { 0 };

		if (read_section(reader, &pin_section, list->children[i], &pin))
			return -1;
		if (client_pin_add(service, pin, reader->error))
			return blame(reader, list->children[i]);
	}
	return config_check_service(config, service, &fault, reader->error) ? blame(reader, list)
									    : 0;
}

static int read_service(const struct reader *reader, const struct node *map, struct config *config)
{
	const struct node *backends = map_find(map, "backends");
	const struct node *timeouts = map_find(map, "timeouts");
	struct service *service = config_add_service(config);
	struct fault fault;

	if (read_section(reader, &service_section, map, service) ||
	    (timeouts && read_section(reader, &timeout_section, timeouts, &service->timeouts)) ||
	    check_list(reader, backends, "backends"))
		return -1;
	/* One past the limit is enough to be refused. */
	for (size_t i = 0; backends && i < backends->count && i <= MAX_SERVICE_BACKENDS; i++)
		if (read_backend(reader, backends->children[i], service_add_backend(service)))
			return -1;
	if (!service_settle(service, &fault, reader->error) &&
	    !config_check_service(config, service, &fault, reader->error))
		return read_pins(reader, map_find(map, "pins"), config, service);
	if (backends && fault.backend)
		map = backends->children[fault.backend - service->backends];
	return blame(reader, map_find(map, fault.key) ?: map);
}

int read_services(const struct document *document, const struct node *list, struct config *config,
		  struct error *error)
{
	const struct reader reader = { document, error };

	if (check_list(&reader, list, "services"))
		return -1;
	for (size_t i = 0; list && i < list->count; i++)
		if (read_service(&reader, list->children[i], config))
			return -1;
	return 0;
}

int read_config(const struct document *document, struct config *config, struct error *error)
{
	const struct reader reader = { document, error };
	const struct node *root = document->root, *timeouts, *fleet;

	if (!root)
		return 0;
	timeouts = map_find(root, "timeouts");
	if (read_section(&reader, &gateway_section, root, config) ||
	    (timeouts && read_section(&reader, &timeout_section, timeouts, &config->timeouts)))
		return -1;
	fleet = map_find(root, "fleet");
	if (!is_empty(fleet) && read_section(&reader, &fleet_section, fleet, &config->fleet))
		return -1;
	if (!is_empty(fleet) && !config->fleet.etcd.count)
		return REFUSE(&reader, fleet, "'fleet' needs a value for 'etcd'");
	if (config_check_interfaces(config, error))
		return blame(&reader, map_find(root, "interfaces") ?: root);
	return read_services(document, map_find(root, "services"), config, error);
}
