/* SPDX-License-Identifier: MIT */
/* The packets that make up one connection. */
#ifndef RINGLB_BENCH_SCRIPT_H
#define RINGLB_BENCH_SCRIPT_H

#include "frame.h"

/* The packet of this phase, counting from 0. Only a reply needs the backend. */
struct packet script_packet(const struct workload *workload, uint32_t phase, struct client client,
			    struct placement placement);

#endif
