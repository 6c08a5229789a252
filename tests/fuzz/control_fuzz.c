// SPDX-License-Identifier: MIT
/*
 * Each line of the input is a request, applied to what the lines before it left. A refusal is one
 * line. Whatever is accepted can be sent again, and survives the store, as it must a restart.
 */
#undef NDEBUG
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "config/file.h"
#include "config/state.h"
#include "gateway/edit.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char file_text[] =
	"services:\n"
	"  - {name: web, address: 192.0.2.10, port: 80, backends: [\n"
	"      {name: a, address: 203.0.113.11}, {name: b, address: 203.0.113.11, port: 81}]}\n"
	"  - {name: dns, address: '2001:db8::10', port: any, protocol: udp, mode: gue,\n"
	"     backends: [{name: a, address: 203.0.113.11}, {address: '2001:db8:2::12'}]}\n";

static struct backend_report leaving = { .name = "old", .port = 8080, .flows = 1 };
static struct service_report leaving_service = { .name = "web",
						 .backends = &leaving,
						 .backend_count = 1 };
static const struct report report = { .services = &leaving_service, .service_count = 1 };

static void check_resend(const struct request *request)
{
	json_t *first = request_to_json(request), *document, *second;
	char *line = json_dumps(first, JSON_COMPACT);
	struct request again;
	struct error error;

	document = request_parse(line, strlen(line), &again, &error);
	assert(document && !strchr(line, '\n'));
	second = request_to_json(&again);
	assert(json_equal(first, second));
	json_decref(second);
	json_decref(document);
	json_decref(first);
	free(line);
}

static void check_restart(const struct config *file, const struct config *config)
{
	char *state = state_format(file, config);
	struct remarks dropped = { 0 };
	struct error error;
	struct config *restored = state_restore(state, strlen(state), file, &dropped, &error);

	assert(restored && !dropped.count && config_equal(config, restored));
	config_free(restored);
	free(state);
}

/* NULL when the request is refused. */
static struct config *apply(const struct config *config, const char *line, size_t length)
{
	struct selection named = { 0 };
	struct config *edited = NULL;
	struct error error = { "" };
	struct request request;
	const struct edit edit = { &request, &report, 1800000000123, &named, config };
	json_t *document = request_parse(line, length, &request, &error);

	if (document) {
		check_resend(&request);
		edited = edit_config(config, &edit, &error);
	}
	assert(edited || (*error.text && !strchr(error.text, '\n')));
	selection_free(&named);
	json_decref(document);
	return edited;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *line = (const char *)data, *const end = line + size;
	static struct config *file;
	struct config *config;
	struct error error;

	if (!file)
		file = config_parse(file_text, strlen(file_text), "file", &error);
	assert(file);
	config = config_copy(file);
	while (line < end) {
		const char *stop = memchr(line, '\n', end - line) ?: end;
		struct config *edited = apply(config, line, stop - line);

		if (edited) {
			config_free(config);
			config = edited;
			check_restart(file, config);
		}
		line = stop + (stop < end);
	}
	config_free(config);
	return 0;
}
