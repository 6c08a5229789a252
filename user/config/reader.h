/* SPDX-License-Identifier: MIT */
/* From a YAML document to the model, by way of the settings tables. */
#ifndef RINGLB_CONFIG_READER_H
#define RINGLB_CONFIG_READER_H

#include "config/document.h"
#include "config/model.h"

/* Both fill a new config, and leave it settled and valid. A NULL node is an empty one. */
int read_config(const struct document *document, struct config *config, struct error *error);
int read_services(const struct document *document, const struct node *list, struct config *config,
		  struct error *error);

/* The value under a key, merge keys included; NULL when there is none. */
const struct node *map_find(const struct node *map, const char *key);

#endif
