// SPDX-License-Identifier: MIT
/*
 * The screen of `top`: a summary, the services and backends, which scroll, the heaviest clients and
 * the keys. It is drawn afresh for each size. 80 columns hold every figure; notes need a line of
 * their own there.
 */
#include <curses.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "cli/hot_keys.h"
#include "cli/print.h"
#include "cli/top.h"

enum { FIGURES_WIDTH = 64, LEAST_NAME_WIDTH = 16, ROOM_FOR_NOTES = 40, SUMMARY_LINES = 3 };
enum tone { PLAIN, NOTICE, BAD, STRONG, BAR };

struct row {
	const json_t *service, *entry; /* the entry is the service, or a backend or client of it */
	double load;
	bool is_note;
};

struct rows {
	struct row *items;
	size_t count;
	int name_width;
	bool notes_beside;
};

struct figure {
	char text[16];
};

/* 0, 3.5, 999, 1.2k, 34.5M, 678G */
static struct figure figure(double value)
{
	const char *unit = " kMGTPE";
	struct figure result;

	for (; value >= 999.5 && unit[1]; unit++)
		value /= 1000;
	if (*unit == ' ')
		snprintf(result.text, sizeof(result.text), "%.*f", value > 0 && value < 0.95,
			 value);
	else
		snprintf(result.text, sizeof(result.text), "%.*f%c", value < 99.95, value, *unit);
	return result;
}

static struct figure figure_of(const json_t *object, const char *key)
{
	return figure(json_get_real(object, key));
}

/* Goes on from the cursor, and cuts at the edge. The last column stays free, so nothing wraps. */
PRINTF(2) static void put(enum tone tone, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	for (char *at = text; *at; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
	attrset(tone == BAR ? A_REVERSE : tone == STRONG ? A_BOLD : COLOR_PAIR(tone));
	if (getcurx(stdscr) < COLS - 1)
		addnstr(text, COLS - 1 - getcurx(stdscr));
}

/* Names differ most at their ends, so a long one loses its middle. */
static void put_name(enum tone tone, const char *name, int width)
{
	const int length = (int)strlen(name), head = width / 3;

	if (length <= width)
		put(tone, "%-*s", width, name);
	else
		put(tone, "%.*s~%s", head, name, name + length - (width - head - 1));
}

static void end_bar(void)
{
	put(BAR, "%*s", COLS, "");
}

/* The reasons that are rising come first. */
static void draw_drops(const json_t *status)
{
	json_t *drops = json_object_get(status, "drops"), *count;
	const char *reason;
	size_t shown = 0;

	put(PLAIN, "drops:");
	for (int rising = 1; rising >= 0; rising--) {
		json_object_foreach(drops, reason, count) {
			const double rate =
				json_get_real(json_object_get(status, "drops_per_second"), reason);

			if (!json_integer_value(count) || (rate > 0) != rising)
				continue;
			put(PLAIN, "%s %s %s", shown++ ? "," : "", reason,
			    figure_of(drops, reason).text);
			if (rising)
				put(BAD, " (%s/s)", figure(rate).text);
		}
	}
	put(PLAIN, "%s", shown ? "" : " none");
}

static void draw_summary(const json_t *status)
{
	const json_t *services = json_object_get(status, "services");
	const json_t *table = json_object_get(status, "flow_table");
	const size_t problems = json_array_size(json_object_get(status, "problems"));

	move(0, 0);
	put(STRONG, "ringlb");
	put(PLAIN, "  %s pkt/s  %s bit/s  %s new/s  ",
	    figure(top_sum(services, "packets_per_second")).text,
	    figure(top_sum(services, "bits_per_second")).text,
	    figure(top_sum(services, "new_flows_per_second")).text);
	put(json_get_flag(table, "pressure") ? BAD : PLAIN, "%s flows (%.0f%%)",
	    figure_of(table, "open").text,
	    100 * json_get_real(table, "open") / json_get_real(table, "capacity"));
	put(NOTICE, "%s", json_get_flag(status, "withdrawn") ? "  withdrawn" : "");
	if (problems)
		put(BAD, "  %zu problem%s: see status", problems, problems > 1 ? "s" : "");
	if (move(1, 0) == OK)
		draw_drops(status);
}

static bool has_note(const json_t *backend)
{
	return json_says(backend, "state", "draining") || json_says(backend, "health", "down") ||
	       json_object_get(backend, "problem");
}

static void draw_note(const struct row *row)
{
	const json_t *backend = row->entry;
	const json_int_t most = json_get_number(backend, "flows_to_drain");
	const int done = most ? (int)(10 * (most - json_get_number(backend, "flows")) / most) : 10;

	if (json_says(backend, "state", "draining"))
		put(NOTICE, "[%-10.*s] %s  ", done, "##########",
		    drain_text(backend, json_get_flag(row->service, "stateless")).text);
	if (json_object_get(backend, "problem"))
		put(BAD, "%s", json_get_text(backend, "problem"));
	else if (json_says(backend, "health", "down"))
		put(BAD, "%s", json_get_text(backend, "health_reason"));
}

static void draw_rates(enum tone tone, const json_t *entry)
{
	put(tone, " %6s %6s %6s %6s", figure_of(entry, "packets_per_second").text,
	    figure_of(entry, "bits_per_second").text, figure_of(entry, "new_flows_per_second").text,
	    figure_of(entry, "flows").text);
}

static void draw_service(const json_t *service, int name_width)
{
	put_name(STRONG, json_get_text(service, "name"), name_width);
	draw_rates(STRONG, service);
	put(PLAIN, "  %s/%s %s%s", json_get_text(service, "endpoint"),
	    json_get_text(service, "protocol"), json_get_text(service, "mode"),
	    json_get_flag(service, "removed") ? ", removed" : "");
}

static void draw_backend(const json_t *backend, int name_width)
{
	put(PLAIN, "  ");
	put_name(PLAIN, json_get_text(backend, "name"), name_width - 2);
	draw_rates(PLAIN, backend);
	put(PLAIN, " %5.1f%% %5.1f%%  ", 100 * json_get_real(backend, "packet_share"),
	    100 * json_get_real(backend, "fair_share"));
	put(json_says(backend, "state", "active") ? PLAIN : NOTICE, "%-9s",
	    json_get_text(backend, "state"));
	put(json_says(backend, "health", "down") ? BAD : PLAIN, "%-11s",
	    json_get_text(backend, "health"));
}

static int compare_loads(const void *a, const void *b)
{
	const struct row *left = a, *right = b;

	return (left->load < right->load) - (left->load > right->load);
}

static void add_row(struct rows *rows, const json_t *service, const json_t *entry, double load)
{
	*ARRAY_APPEND(rows->items, rows->count) = (struct row){ service, entry, load, false };
}

static void sort_rows(const struct rows *rows)
{
	if (rows->count)
		qsort(rows->items, rows->count, sizeof(*rows->items), compare_loads);
}

/* Of an array of services, or of a service's backends. */
static struct rows rows_in_order(const json_t *service, const json_t *entries, bool by_load)
{
	struct rows rows = { 0 };
	const json_t *entry;
	size_t i;

	json_array_foreach(entries, i, entry)
		add_row(&rows, service ?: entry, entry, load_of(entry, "packets"));
	if (by_load)
		sort_rows(&rows);
	return rows;
}

static int longest_name(const json_t *services)
{
	const json_t *service, *backend;
	size_t longest = LEAST_NAME_WIDTH, i, j;

	json_array_foreach(services, i, service) {
		longest = MAX(longest, strlen(json_get_text(service, "name")));
		json_array_foreach(json_object_get(service, "backends"), j, backend)
			longest = MAX(longest, 2 + strlen(json_get_text(backend, "name")));
	}
	return (int)longest;
}

static struct rows table_rows(const struct top_view *view)
{
	const json_t *all = json_object_get(view->status, "services");
	const struct rows services = rows_in_order(NULL, all, view->by_load);
	const int longest = longest_name(all);
	struct rows rows = { .name_width =
				     MIN(longest, MAX(COLS - FIGURES_WIDTH, LEAST_NAME_WIDTH)) };

	rows.notes_beside = COLS >= rows.name_width + FIGURES_WIDTH + ROOM_FOR_NOTES;
	for (size_t i = 0; i < services.count; i++) {
		const json_t *service = services.items[i].entry;
		const struct rows backends =
			rows_in_order(service, json_object_get(service, "backends"), view->by_load);

		add_row(&rows, service, service, 0);
		for (size_t j = 0; j < backends.count; j++) {
			const json_t *backend = backends.items[j].entry;

			add_row(&rows, service, backend, 0);
			if (!rows.notes_beside && has_note(backend))
				*ARRAY_APPEND(rows.items, rows.count) =
					(struct row){ service, backend, 0, true };
		}
		free(backends.items);
	}
	free(services.items);
	return rows;
}

static void draw_table(const struct rows *rows, int first, int height)
{
	if (move(SUMMARY_LINES - 1, 0) == ERR)
		return;
	put(BAR, "%-*s  PKT/S  BIT/S  NEW/S  FLOWS  SHARE   FAIR  STATE    HEALTH",
	    rows->name_width, "SERVICE/BACKEND");
	end_bar();
	for (int line = 0; line < height && first + line < (int)rows->count; line++) {
		const struct row *row = &rows->items[first + line];

		move(SUMMARY_LINES + line, row->is_note ? 4 : 0);
		if (row->entry == row->service)
			draw_service(row->service, rows->name_width);
		else if (!row->is_note)
			draw_backend(row->entry, rows->name_width);
		if (row->is_note || rows->notes_beside)
			draw_note(row);
	}
}

static struct rows client_rows(const json_t *survey)
{
	const json_t *service, *client;
	struct rows rows = { .name_width = LEAST_NAME_WIDTH };
	size_t i, j;

	json_array_foreach(json_object_get(survey, "services"), i, service) {
		json_array_foreach(json_object_get(service, "clients"), j, client) {
			add_row(&rows, service, client,
				load_of(client, json_get_text(survey, "by")));
			rows.name_width =
				MAX(rows.name_width, (int)strlen(json_get_text(client, "address")));
		}
	}
	sort_rows(&rows);
	return rows;
}

static void draw_clients(const json_t *survey, int top, int height)
{
	const struct rows rows = client_rows(survey);

	move(top, 0);
	put(BAR, "%-*s  PKT/S  BIT/S  SHARE  OF SERVICE", rows.name_width, "HEAVIEST CLIENTS");
	end_bar();
	for (int line = 0; line < height - 1 && line < (int)rows.count; line++) {
		const struct row *row = &rows.items[line];

		move(top + 1 + line, 0);
		put(PLAIN, "%-*s %6s %6s %5.1f%%  %s", rows.name_width,
		    json_get_text(row->entry, "address"),
		    figure(load_of(row->entry, "packets")).text,
		    figure(8 * load_of(row->entry, "bytes")).text,
		    100 * row->load / load_of(row->service, json_get_text(survey, "by")),
		    json_get_text(row->service, "name"));
	}
	free(rows.items);
}

static void draw_footer(const struct top_view *view, int count, int height)
{
	move(LINES - 1, 0);
	clrtoeol();
	if (*view->trouble.text) {
		put(BAD, "stale: %s", view->trouble.text);
		return;
	}
	put(PLAIN, "q quit  s %s  c %s clients", view->by_load ? "config order" : "busiest first",
	    view->hides_clients ? "show" : "hide");
	if (count > height && height > 0)
		put(PLAIN, "  arrows: rows %d-%d of %d", view->first_row + 1,
		    view->first_row + height, count);
}

void top_screen_draw(struct top_view *view)
{
	const struct rows rows = table_rows(view);
	const int count = (int)rows.count, room = MAX(LINES - SUMMARY_LINES - 1, 0);
	const int clients = view->hides_clients || room < 8 ? 0 : MAX(room / 4, room - count - 1);
	const int height = room - clients;

	view->first_row = MAX(MIN(view->first_row, count - height), 0);
	erase();
	draw_summary(view->status);
	draw_table(&rows, view->first_row, height);
	if (clients)
		draw_clients(view->survey, SUMMARY_LINES + height, clients);
	draw_footer(view, count, height);
	refresh();
	free(rows.items);
}

bool top_screen_take_keys(struct top_view *view)
{
	for (int key; (key = getch()) != ERR;) {
		if (key == 'q')
			return false;
		view->by_load ^= key == 's';
		view->hides_clients ^= key == 'c';
		view->first_row += (key == KEY_DOWN) - (key == KEY_UP) +
				   LINES / 2 * ((key == KEY_NPAGE) - (key == KEY_PPAGE));
		if (key == KEY_HOME || key == KEY_END)
			view->first_row = key == KEY_HOME ? 0 : INT_MAX / 2;
	}
	return true;
}

int top_screen_open(struct error *error)
{
	if (!newterm(NULL, stdout, stdin))
		return fail(error, "this terminal is unknown; set TERM, to xterm for example");
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	curs_set(0);
	if (*print_palette()->plain && has_colors()) {
		start_color();
		use_default_colors();
		init_pair(NOTICE, COLOR_YELLOW, -1);
		init_pair(BAD, COLOR_RED, -1);
	}
	return 0;
}

void top_screen_close(void)
{
	endwin();
}
