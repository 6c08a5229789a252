// SPDX-License-Identifier: MIT
/* Two lines of header, then YAML in the config file's own terms, so that a person can read it. */
#include "config/state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <xxhash.h>

#include "base/memory.h"
#include "config/reader.h"
#include "config/writer.h"

#define FORMAT_KEY "format: "

struct header {
	char text[64];
};

/* Every header of one format has the same length. */
static struct header header_for(const char *body, size_t size)
{
	struct header header;

	snprintf(header.text, sizeof(header.text), FORMAT_KEY "%d\nchecksum: %016" PRIx64 "\n",
		 STATE_FORMAT, (uint64_t)XXH64(body, size, 0));
	return header;
}

char *state_format(const struct config *file, const struct config *effective)
{
	struct changes changes = changes_between(file, effective);
	const size_t header_size = strlen(header_for("", 0).text);
	struct text_buffer buffer;
	FILE *out = text_buffer_open(&buffer);
	char *text;

	fprintf(out, "%*s", (int)header_size, "");
	write_services(out, "file", changes.file);
	write_services(out, "effective", changes.effective);
	text = text_buffer_close(&buffer);
	memcpy(text, header_for(text + header_size, buffer.size - header_size).text, header_size);
	changes_free(&changes);
	return text;
}

static int check_header(const char *text, size_t size, struct error *error)
{
	const size_t header_size = strlen(header_for("", 0).text);
	struct header found = { "" };
	unsigned long format;
	char *end;

	memcpy(found.text, text, MIN(size, header_size));
	format = strtoul(found.text + strlen(FORMAT_KEY), &end, 10);
	if (strncmp(found.text, FORMAT_KEY, strlen(FORMAT_KEY)) || *end != '\n')
		return fail(error, "the state is damaged: it does not start with a format version");
	if (format != STATE_FORMAT)
		return fail(error,
			    "the state has format version %lu, and this ringlb reads only %d",
			    format, STATE_FORMAT);
	if (size < header_size ||
	    strcmp(found.text, header_for(text + header_size, size - header_size).text))
		return fail(error,
			    "the state is damaged or cut short: its checksum does not match");
	return 0;
}

int state_parse(const char *text, size_t size, const struct changes *changes, struct error *error)
{
	struct document document;
	bool failed;

	if (check_header(text, size, error))
		return -1;
	failed = document_parse(&document, "state", text, size, error) ||
		 read_services(&document, map_find(document.root, "file"), changes->file, error) ||
		 read_services(&document, map_find(document.root, "effective"), changes->effective,
			       error);
	document_free(&document);
	return failed ? -1 : 0;
}

struct config *state_restore(const char *text, size_t size, const struct config *file,
			     struct remarks *dropped, struct error *error)
{
	struct changes changes = { config_new(), config_new() };
	struct config *result = NULL;

	if (!state_parse(text, size, &changes, error))
		result = config_merge(changes.file, changes.effective, file, dropped);
	changes_free(&changes);
	return result;
}
