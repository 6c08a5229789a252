/* SPDX-License-Identifier: MIT */
/* The ring, and a change to it, for the eye. Each takes the daemon's JSON. */
#ifndef RINGLB_CLI_RING_H
#define RINGLB_CLI_RING_H

#include <jansson.h>
#include <stdio.h>

/* The `rings` of a dry run's reply. */
void ring_print_previews(const json_t *rings);
/* The reply to `ring`, as SVG. */
void ring_draw(FILE *out, const json_t *ring);

#endif
