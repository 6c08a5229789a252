// SPDX-License-Identifier: MIT
#include "config/file.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

#include "base/memory.h"
#include "config/reader.h"
#include "config/settings.h"
#include "config/writer.h"

/* Reads no further than the limit, so a device or a pipe without end is refused too. */
char *config_read_file(const char *path, size_t *size, struct error *error)
{
	FILE *file = path ? fopen(path, "re") : stdin;
	char *text;
	int status = 0;

	path = path ?: "stdin";
	if (!file) {
		fail(error, "cannot read %s: %m", path);
		return NULL;
	}
	text = memory_zeroed(MAX_CONFIG_BYTES + 1, 1);
	*size = fread(text, 1, MAX_CONFIG_BYTES + 1, file);
	if (ferror(file))
		status = fail(error, "cannot read %s: %m", path);
	else if (*size > MAX_CONFIG_BYTES)
		status = fail(error, "%s is larger than the limit of %d MiB", path,
			      MAX_CONFIG_BYTES >> 20);
	fclose(file);
	if (!status)
		return text;
	free(text);
	return NULL;
}

/* So that the config means the same wherever it is printed to. */
static int make_key_path_absolute(struct config *config, const char *config_path,
				  struct error *error)
{
	char copy[PATH_MAX], directory[PATH_MAX], path[2 * PATH_MAX];

	if (config->hash_key_file[0] == '/')
		return 0;
	snprintf(copy, sizeof(copy), "%s", config_path);
	if (!realpath(dirname(copy), directory))
		return fail(error, "cannot find the directory of %s: %m", config_path);
	snprintf(path, sizeof(path), "%s/%s", directory, config->hash_key_file);
	return settings_set(&gateway_settings, config, "hash-key-file", path, error);
}

static int load_hash_key(struct config *config, struct error *error)
{
	size_t size;
	char *key = config_read_file(config->hash_key_file, &size, error);

	if (!key)
		return fail_within(error, "hash-key-file");
	/* Editors differ over the end of the last line, and balancers must agree on the key. */
	while (size && (key[size - 1] == '\n' || key[size - 1] == '\r'))
		size--;
	config->hash_key = XXH64(key, size, 0);
	free(key);
	if (!size)
		return fail(error, "hash-key-file: %s is empty; put a random secret in it",
			    config->hash_key_file);
	return 0;
}

static struct config *parse(const char *text, size_t size, const char *name, bool with_key,
			    struct error *error)
{
	struct config *config = config_new();
	struct document document;
	int status = document_parse(&document, name, text, size, error)
			     ?: read_config(&document, config, error);

	if (!status && with_key && config->hash_key_file[0] &&
	    (make_key_path_absolute(config, name, error) || load_hash_key(config, error)))
		status = document_blame(&document, map_find(document.root, "hash-key-file")->line,
					error);
	document_free(&document);
	if (!status)
		return config;
	config_free(config);
	return NULL;
}

struct config *config_parse(const char *text, size_t size, const char *name, struct error *error)
{
	return parse(text, size, name, false, error);
}

struct config *config_load(const char *path, struct error *error)
{
	size_t size;
	char *text = config_read_file(path, &size, error);
	struct config *config = NULL;

	/* That is what a failed save leaves, and it must not remove every service. */
	if (text && strspn(text, " \t\r\n") == size && strcmp(path, "/dev/null") != 0)
		fail(error, "%s is empty; for no services, write `services: []` in it", path);
	else if (text)
		config = parse(text, size, path, true, error);
	free(text);
	return config;
}

char *config_format_briefly(const struct config *config)
{
	struct text_buffer buffer;

	write_briefly(text_buffer_open(&buffer), config);
	return text_buffer_close(&buffer);
}

char *config_format(const struct config *config)
{
	struct text_buffer buffer;
	FILE *out = text_buffer_open(&buffer);

	write_gateway(out, config);
	write_services(out, "services", config);
	return text_buffer_close(&buffer);
}
