/* SPDX-License-Identifier: MIT */
/* From the model to YAML, by way of the settings tables. */
#ifndef RINGLB_CONFIG_WRITER_H
#define RINGLB_CONFIG_WRITER_H

#include <stdio.h>

#include "config/model.h"

void write_gateway(FILE *out, const struct config *config);
/* Writes "KEY:" and the list of services under it. */
void write_services(FILE *out, const char *key, const struct config *config);
void write_briefly(FILE *out, const struct config *config);

#endif
