// SPDX-License-Identifier: MIT
/* `ring`, and the part of a dry run that tells of the ring. */
#include "cli/ring.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "cli/cli.h"
#include "cli/columns.h"
#include "cli/print.h"
#include "config/parse.h"

enum { LINES_SHOWN = 12 };

static const char full_bar[] = "########################################";

static const struct setting flags[] = {
	COMMAND_FLAG("svg", "FILE", "also draw the ring, and what the last change moved"),
};

const struct setting_table ring_flags = { flags, ARRAY_SIZE(flags) };

static double percent(const json_t *object, const char *key)
{
	return 100 * json_get_real(object, key);
}

static const char *party(const json_t *move, const char *key)
{
	return json_string_value(json_object_get(move, key)) ?: "nobody";
}

static void print_moves(const json_t *comparison)
{
	const json_t *moves = json_object_get(comparison, "moves");
	const json_int_t count =
		(json_int_t)json_array_size(moves) + json_get_number(comparison, "more_moves");

	if (json_get_flag(comparison, "rehashed"))
		puts("  every key is hashed anew, so all backends trade keys");
	for (size_t i = 0; i < json_array_size(moves) && i < LINES_SHOWN; i++) {
		const json_t *move = json_array_get(moves, i);

		printf("  %#7.4g%%  %s -> %s\n", percent(move, "share"), party(move, "from"),
		       party(move, "to"));
	}
	if (count > LINES_SHOWN)
		printf("  and %lld more\n", count - LINES_SHOWN);
}

static double share_change(const json_t *backend)
{
	return fabs(percent(backend, "share") - percent(backend, "share_before"));
}

/* Of a large pool, those that change most. */
static void print_share_changes(const json_t *all)
{
	struct libscols_table *table = columns_new("  BACKEND\t>BEFORE\t>AFTER");
	json_t *backends = json_copy((json_t *)all);

	for (size_t shown = 0; shown < LINES_SHOWN && json_array_size(backends); shown++) {
		const json_t *backend;
		size_t next = 0, i;

		json_array_foreach(backends, i, backend)
			if (json_array_size(all) > LINES_SHOWN &&
			    share_change(backend) > share_change(json_array_get(backends, next)))
				next = i;
		backend = json_array_get(backends, next);
		columns_add(table, "  %s\t%.2f%%\t%.2f%%", json_get_text(backend, "name"),
			    percent(backend, "share_before"), percent(backend, "share"));
		json_array_remove(backends, next);
	}
	columns_print(table);
	if (json_array_size(backends))
		printf("  and %zu that change less, which --json lists\n",
		       json_array_size(backends));
	json_decref(backends);
}

static void print_preview(const json_t *ring)
{
	const json_t *flows = json_object_get(ring, "flows");

	printf("\n%s at %s: %.2f%% of the key space would move\n", json_get_text(ring, "service"),
	       json_get_text(ring, "endpoint"), percent(ring, "moved"));
	print_moves(ring);
	print_share_changes(json_object_get(ring, "backends"));
	printf("  open flows: %lld would stay put, %lld of them in the keys that move",
	       json_get_number(flows, "staying"), json_get_number(flows, "in_moved_keys"));
	if (json_get_number(flows, "cut"))
		printf("; %lld would be cut", json_get_number(flows, "cut"));
	putchar('\n');
	if (json_get_flag(ring, "stateless"))
		puts("  stateless: flows without a record are not counted, and UDP flows move");
}

void ring_print_previews(const json_t *rings)
{
	for (size_t i = 0; i < json_array_size(rings); i++)
		print_preview(json_array_get(rings, i));
}

static void print_bars(const json_t *backends)
{
	struct libscols_table *table = columns_new("  BACKEND\t>WEIGHT\t>FAIR\t>SHARE\t>CHANGE\t");
	double weight = 0, largest = 0;
	const json_t *backend;
	size_t i;

	json_array_foreach(backends, i, backend) {
		weight += json_get_real(backend, "weight");
		largest = fmax(largest, percent(backend, "share"));
	}
	json_array_foreach(backends, i, backend) {
		const double share = percent(backend, "share");

		columns_add(table, "  %s\t%lld\t%.2f%%\t%.2f%%\t%+.2f\t%.*s",
			    json_get_text(backend, "name"), json_get_number(backend, "weight"),
			    weight > 0 ? percent(backend, "weight") / weight : 0, share,
			    share - percent(backend, "share_before"),
			    share > 0 ? (int)lround(share / largest * (sizeof(full_bar) - 1)) : 0,
			    full_bar);
	}
	columns_print(table);
}

static void print_ring(const json_t *ring)
{
	const json_t *backends = json_object_get(ring, "backends");
	const json_int_t changed_at = json_get_number(ring, "changed_at");

	printf("%s%s%s  vnodes %lld  balance %s\n", print_palette()->strong,
	       json_get_text(ring, "service"), print_palette()->plain,
	       json_get_number(ring, "vnodes"), json_get_text(ring, "balance"));
	if (json_array_size(backends))
		print_bars(backends);
	else
		puts("  no backend is on the ring; `ringlb status` says why");
	if (!changed_at)
		return;
	printf("\nthe last change, %s ago, moved %.2f%% of the key space\n",
	       duration_text((uint32_t)fmax(0, difftime(time(NULL), changed_at))).text,
	       percent(ring, "moved"));
	print_moves(ring);
}

static int save_picture(const char *path, const json_t *ring, struct error *error)
{
	FILE *file = fopen(path, "we");
	int failed = !file;

	if (file) {
		ring_draw(file, ring);
		failed = ferror(file);
		failed |= fclose(file);
	}
	return failed ? fail(error, "cannot write %s: %m", path) : 0;
}

int command_ring(const struct invocation *invocation, struct error *error)
{
	const char *path = json_string_value(json_object_get(invocation->settings, "svg"));
	struct call call = invocation_call(invocation);
	json_t *reply = invocation_ask(invocation, REQUEST_RING, &call, error);
	const int result = !reply || (path && save_picture(path, reply, error)) ? -1 : 0;

	if (!result)
		invocation_print(invocation, reply, print_ring);
	json_decref(reply);
	return result;
}
