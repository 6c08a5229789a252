/* SPDX-License-Identifier: MIT */
/* The half of the model that knows which backend a packet must reach, while the pools change. */
#ifndef RINGLB_TESTS_CONVERSATIONS_H
#define RINGLB_TESTS_CONVERSATIONS_H

#include "recipe.h"
#include "scenario.h"

enum { MODEL_BACKENDS = 3 };

/* Publishes a TCP and a UDP service for every setup, at the service address of its index plus 1. */
void conversations_start(void);
/* Adds, drains or removes backends of one setup. */
void conversations_change_pool(struct recipe *recipe);
void conversations_wait(uint32_t seconds);
/* Sends the next packet of one of a few well-behaved clients, and checks where it goes. */
const struct outcome *conversations_step(struct recipe *recipe);

#endif
