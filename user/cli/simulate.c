// SPDX-License-Identifier: MIT
/* `simulate`: runs every placement through one scenario. The text is drawn from the JSON. */
#include <stdlib.h>

#include "base/memory.h"
#include "cli/columns.h"
#include "cli/print.h"
#include "cli/scenario.h"
#include "placement/trial.h"

static struct ring_spec spec_with(const struct scenario *scenario, const uint32_t *weights)
{
	const struct service *service = scenario->service;
	struct ring_member *members = memory_zeroed(service->backend_count, sizeof(*members));

	for (size_t i = 0; i < service->backend_count; i++)
		members[i] = (struct ring_member){ .name = service->backends[i].name,
						   .weight = weights[i] };
	return (struct ring_spec){ members, service->backend_count, service->vnodes,
				   service->balance, scenario->config->hash_key };
}

static int count_members(const struct ring_spec *spec)
{
	int count = 0;

	for (size_t i = 0; i < spec->member_count; i++)
		count += spec->members[i].weight != 0;
	return count;
}

static json_t *placement_json(const struct trial *trial, const struct placement *placement)
{
	const struct figures figures = trial_run(trial, placement);

	return json_pack("{ss sf sf sf si sf ss*}", "name", placement->name, "busiest",
			 figures.busiest, "idlest", figures.idlest, "moved", figures.moved, "heirs",
			 (int)figures.heirs, "build_ms", 1000 * figures.build_seconds, "caveat",
			 placement->caveat);
}

static json_t *simulate(const struct scenario *scenario)
{
	struct trial trial = { spec_with(scenario, scenario->weights_before),
			       spec_with(scenario, scenario->weights_after), scenario->keys };
	const struct setting *balance = settings_find(&service_settings, "balance");
	json_t *rows = json_array(), *result;

	for (size_t i = 0; i < scenario->vnodes_count; i++) {
		json_t *row;

		trial.before.vnodes = trial.after.vnodes = scenario->vnodes[i];
		row = placement_json(&trial, &placements[PLACEMENT_RING]);
		json_object_set_new(row, "vnodes", json_integer(scenario->vnodes[i]));
		json_array_append_new(rows, row);
	}
	for (enum placement_id id = PLACEMENT_RING + 1; id < PLACEMENT_COUNT; id++)
		json_array_append_new(rows, placement_json(&trial, &placements[id]));
	result = json_pack("{si si sI ss sf so}", "backends_before", count_members(&trial.before),
			   "backends_after", count_members(&trial.after), "keys",
			   (json_int_t)scenario->keys->count, "balance",
			   setting_text(balance, scenario->service, 0).text, "least_moved",
			   trial_least_moved(&trial), "placements", rows);
	free((void *)trial.before.members);
	free((void *)trial.after.members);
	return result;
}

static void add_row(struct libscols_table *table, const json_t *row, double least)
{
	const double moved = json_get_real(row, "moved");
	char vnodes[32] = "", excess[32] = "-";

	if (json_object_get(row, "vnodes"))
		snprintf(vnodes, sizeof(vnodes), "%lld", json_get_number(row, "vnodes"));
	if (least > 0)
		snprintf(excess, sizeof(excess), "%.2fx", moved / least);
	columns_add(table, "%s\t%s\t%.3f\t%.3f\t%.2f%%\t%s\t%lld\t%.1f ms",
		    json_get_text(row, "name"), vnodes, json_get_real(row, "busiest"),
		    json_get_real(row, "idlest"), 100 * moved, excess,
		    json_get_number(row, "heirs"), json_get_real(row, "build_ms"));
}

static void print_simulation(const json_t *result)
{
	struct libscols_table *table = columns_new(
		"PLACEMENT\t>VNODES\t>BUSIEST\t>IDLEST\t>MOVED\t>VS LEAST\t>HEIRS\t>BUILD");
	const json_t *rows = json_object_get(result, "placements"), *row;
	const double least = json_get_real(result, "least_moved");
	size_t i;

	printf("backends %lld -> %lld, keys %lld, balance %s; ",
	       json_get_number(result, "backends_before"),
	       json_get_number(result, "backends_after"), json_get_number(result, "keys"),
	       json_get_text(result, "balance"));
	if (least > 0)
		printf("the least that must move is %.2f%%\n\n", 100 * least);
	else
		puts("no share changes; try --join, --leave or --reweight\n");
	json_array_foreach(rows, i, row)
		add_row(table, row, least);
	columns_print(table);
	puts("\nBUSIEST and IDLEST are multiples of the weighted share; HEIRS get the keys that "
	     "move");
	json_array_foreach(rows, i, row)
		if (json_object_get(row, "caveat"))
			printf("%s %s\n", json_get_text(row, "name"), json_get_text(row, "caveat"));
}

int command_simulate(const struct invocation *invocation, struct error *error)
{
	struct scenario *scenario = scenario_read(invocation, error);
	json_t *result;

	if (!scenario)
		return -1;
	result = simulate(scenario);
	invocation_print(invocation, result, print_simulation);
	json_decref(result);
	scenario_free(scenario);
	return 0;
}
