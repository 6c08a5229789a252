// SPDX-License-Identifier: MIT
/* Seeded random packets, half of them damaged, against the model. */
#include <stdlib.h>

#include "model.h"
#include "scenario.h"

enum { PACKETS = 20000, RECIPE_SIZE = 64 };

SCENARIO(random_packets_of_every_mode_obey_the_model, ONCE)
{
	unsigned short seed[3] = { 1, 2, 3 };
	unsigned int fates[ANSWERED + 1] = { 0 };

	model_start();
	for (int i = 0; i < PACKETS; i++) {
		uint8_t recipe[RECIPE_SIZE];

		for (size_t j = 0; j < sizeof(recipe); j++)
			recipe[j] = nrand48(seed) >> 8;
		fates[HERE(model_check(recipe, sizeof(recipe)))->fate]++;
	}
	for (size_t fate = 0; fate < ARRAY_SIZE(fates); fate++)
		assert_in_range(fates[fate], PACKETS / 50, PACKETS);
}
