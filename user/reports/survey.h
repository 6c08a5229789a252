/* SPDX-License-Identifier: MIT */
/* One question about the heaviest clients: its terms, its samples, and the reply. */
#ifndef RINGLB_REPORTS_SURVEY_H
#define RINGLB_REPORTS_SURVEY_H

#include "config/settings.h"
#include "control/protocol.h"
#include "datapath/sampling.h"
#include "gateway/gateway.h"

enum { MAX_SURVEY_SECONDS = 10, MAX_SURVEY_CLIENTS = 4096 };
enum measure { MEASURE_PACKETS, MEASURE_BYTES };
extern const char *const measure_names[MEASURE_BYTES + 1];

struct survey {
	char service[NAME_SIZE]; /* "": every one */
	uint32_t seconds;
	uint32_t count; /* of the clients to list for each service */
	enum measure measure;
	struct client_load *loads;
	size_t load_count;
};

/* The settings of a REQUEST_CLIENTS. */
extern const struct setting_table survey_settings;

int survey_read(struct survey *survey, const struct config *config, const struct request *request,
		struct error *error);
bool survey_covers(const struct survey *survey, const char *service);
/* `seconds` is how long the samples really took. Reorders them. */
json_t *survey_reply(struct survey *survey, const struct gateway *gateway, double seconds,
		     struct error *error);

#endif
