/* SPDX-License-Identifier: MIT */
/* Any frame against a simple model of the data path, for the seeded test and the fuzzer. */
#ifndef RINGLB_TESTS_MODEL_H
#define RINGLB_TESTS_MODEL_H

#include "gateway.h"

/* Time will pass in multiples of `time_step` seconds. */
void model_start(uint32_t time_step);
/*
 * Reads any bytes as the recipe for a packet, for damage to it and for a change of pool before it,
 * and checks what becomes of the packet.
 */
const struct outcome *model_check(const uint8_t *bytes, size_t size);
/* The same with the next random recipe. */
const struct outcome *model_check_random(unsigned short seed[3]);

/* Runs the same random packets through each way, which must all do the same with each. */
void model_compare_ways(void);

#endif
