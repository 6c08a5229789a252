// SPDX-License-Identifier: MIT
/*
 * packet_test xdp|batched|slow|tc [WILDCARDS]: runs each scenario in each of its setups that way.
 * packet_test compare: runs the same random packets through all four ways.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "config/settings.h"
#include "model.h"
#include "scenario.h"

static struct scenario {
	const char *name;
	void (*run)(void);
	unsigned int setups;
} * scenarios;
static size_t scenario_count;

struct instance {
	char name[128];
	const struct scenario *scenario;
	int setup;
};

void scenario_add(const char *name, void (*run)(void), unsigned int setups)
{
	*ARRAY_APPEND(scenarios, scenario_count) = (struct scenario){ name, run, setups };
}

static void run_instance(void **state)
{
	const struct instance *instance = *state;

	setup_choose(instance->setup);
	instance->scenario->run();
}

static void name_instance(struct instance *instance)
{
	setup_choose(instance->setup);
	snprintf(instance->name, sizeof(instance->name), "%s, %s %s%s: %s", way_names[way],
		 mode_name(setup.mode), setup.ipv6 ? "ipv6" : "ipv4",
		 !mode_is_tunnel(setup.mode) ? ""
		 : setup.backend_ipv6	     ? " in ipv6"
					     : " in ipv4",
		 instance->scenario->name);
}

static void every_way_gives_the_same_bytes_states_and_counters(void **state __attribute__((unused)))
{
	model_compare_ways();
}

static int compare_ways(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_way_gives_the_same_bytes_states_and_counters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

static int run_scenarios(void)
{
	struct instance *instances =
		memory_zeroed(SETUP_COUNT * scenario_count, sizeof(*instances));
	struct CMUnitTest *tests = memory_zeroed(SETUP_COUNT * scenario_count, sizeof(*tests));
	size_t count = 0;
	int failures;

	/* Setup by setup, since scenarios in a row often share their config. */
	for (int index = 0; index < SETUP_COUNT; index++) {
		for (size_t i = 0; i < scenario_count; i++) {
			struct instance *instance = &instances[count];

			if (!(scenarios[i].setups >> index & 1))
				continue;
			*instance = (struct instance){ .scenario = &scenarios[i], .setup = index };
			name_instance(instance);
			tests[count++] = (struct CMUnitTest){ .name = instance->name,
							      .test_func = run_instance,
							      .initial_state = instance };
		}
	}
	/* A machine that cannot run any of them says so once. */
	start("a");
	failures = _cmocka_run_group_tests("packet", tests, count, NULL, NULL);
	free(tests);
	free(instances);
	return failures;
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "compare"))
		return compare_ways() ? EXIT_FAILURE : EXIT_SUCCESS;
	while (argc > 1 && way < WAY_COUNT && strcmp(argv[1], way_names[way]) != 0)
		gateway_choose_way(way + 1);
	if (argc < 2 || way == WAY_COUNT) {
		fputs("usage: packet_test xdp|batched|slow|tc [WILDCARDS] | compare\n", stderr);
		return EXIT_FAILURE;
	}
	if (argc > 2)
		cmocka_set_test_filter(argv[2]);
	return run_scenarios() ? EXIT_FAILURE : EXIT_SUCCESS;
}
