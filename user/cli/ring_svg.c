// SPDX-License-Identifier: MIT
/*
 * The outer band has each arc in its owner's colour, clockwise from slot 0 at the top. The inner
 * one has the arcs that the last change moved, in the colour of whoever had them before.
 */
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "abi/types.h"
#include "cli/ring.h"
#include "control/json.h"

enum {
	WIDTH = 860,
	HEIGHT = 460,
	CENTRE = HEIGHT / 2,
	OWNER_RADIUS = 190,
	OWNER_BAND = 40,
	MOVED_RADIUS = 156,
	MOVED_BAND = 16,
	LEGEND_X = 490,
	LEGEND_ROWS = 14,
	ROW_HEIGHT = 24,
	BAR_WIDTH = 100,
	NAME_LENGTH = 16, /* more would run into the next column */
};

/* Successive hues lie a golden angle apart, so that any few in a row differ. */
static unsigned int colour_of(const json_t *index)
{
	const double hue = 3.7 + 2.39996 * json_number_value(index);
	const double lightness = json_integer_value(index) % 2 ? 160 : 125;
	unsigned int colour = 0;

	if (json_is_null(index))
		return 0xd0d7de;
	for (int channel = 0; channel < 3; channel++)
		colour = colour << 8 | lround(lightness + 88 * cos(hue - channel * 2 * M_PI / 3));
	return colour;
}

static void write_text(FILE *out, const char *text, size_t most)
{
	const size_t length = strlen(text) > most ? most - 1 : strlen(text);

	for (size_t i = 0; i < length; i++)
		fprintf(out, strchr("<>&", text[i]) ? "&#%d;" : "%c", text[i]);
	if (text[length])
		fputs("&#8230;", out);
}

static void write_point(FILE *out, int radius, double slot)
{
	const double angle = 2 * M_PI * slot / RING_SLOTS;

	fprintf(out, "%.2f %.2f", CENTRE + radius * sin(angle), CENTRE - radius * cos(angle));
}

/* In two halves, since an SVG arc cannot be a whole circle. */
static void draw_arc(FILE *out, const json_t *ring, int radius, double start, double end,
		     const json_t *owner)
{
	const json_t *backend =
		json_array_get(json_object_get(ring, "backends"), json_integer_value(owner));

	fprintf(out, "<path stroke='#%06x' d='M", colour_of(owner));
	write_point(out, radius, start);
	for (int half = 1; half <= 2; half++) {
		fprintf(out, "A%d %d 0 0 1 ", radius, radius);
		write_point(out, radius, start + (end - start) * half / 2);
	}
	fputs("'><title>", out);
	write_text(out, json_is_null(owner) ? "nobody" : json_get_text(backend, "name"), SIZE_MAX);
	fputs("</title></path>\n", out);
}

/* The owner now, or the one before if that was another; else NULL. */
static const json_t *owner_of(const json_t *arc, bool before)
{
	const json_t *owner = json_object_get(arc, "owner");
	const json_t *former = json_object_get(arc, "owner_before");

	if (!before)
		return owner;
	return json_equal(owner, former) ? NULL : former;
}

static void draw_band(FILE *out, const json_t *ring, bool moved)
{
	const json_t *arcs = json_object_get(ring, "arcs");

	fprintf(out, "<g id='%s' fill='none' stroke-width='%d'>\n", moved ? "moved" : "owners",
		moved ? MOVED_BAND : OWNER_BAND);
	for (size_t first = 0, next; first < json_array_size(arcs); first = next) {
		const json_t *owner = owner_of(json_array_get(arcs, first), moved), *end;

		next = first;
		do
			end = json_array_get(arcs, ++next);
		while (end && json_equal(owner, owner_of(end, moved)));
		if (owner)
			draw_arc(out, ring, moved ? MOVED_RADIUS : OWNER_RADIUS,
				 json_get_real(json_array_get(arcs, first), "slot"),
				 end ? json_get_real(end, "slot") : RING_SLOTS, owner);
	}
	fputs("</g>\n", out);
}

static void draw_centre(FILE *out, const json_t *ring)
{
	fprintf(out, "<g text-anchor='middle' transform='translate(%d %d)'>\n", CENTRE, CENTRE);
	fputs("<text y='-16' font-size='24' font-weight='bold'>", out);
	write_text(out, json_get_text(ring, "service"), NAME_LENGTH);
	fprintf(out, "</text>\n<text y='10' fill='#59636e'>vnodes %lld, balance ",
		json_get_number(ring, "vnodes"));
	write_text(out, json_get_text(ring, "balance"), SIZE_MAX);
	fputs("</text>\n", out);
	if (json_get_number(ring, "changed_at"))
		fprintf(out, "<text y='34'>the last change moved %.2f%%</text>\n",
			100 * json_get_real(ring, "moved"));
	fputs("</g>\n", out);
}

static void draw_row(FILE *out, const json_t *backend, size_t row, double largest)
{
	const double share = json_get_real(backend, "share");
	const size_t y = (row + 1) * ROW_HEIGHT;
	json_t *index = json_integer((json_int_t)row);

	fprintf(out, "<g fill='#%06x'><rect y='%zu' width='14' height='14'/>", colour_of(index),
		y - 12);
	fprintf(out, "<rect x='250' y='%zu' width='%.1f' height='10'/></g>\n", y - 10,
		share > 0 ? BAR_WIDTH * share / largest : 0);
	fprintf(out, "<text x='22' y='%zu'>", y);
	write_text(out, json_get_text(backend, "name"), NAME_LENGTH);
	fprintf(out, "</text><text x='186' y='%zu' text-anchor='end' fill='#59636e'>%.2f%%</text>",
		y, 100 * json_get_real(backend, "share_before"));
	fprintf(out, "<text x='244' y='%zu' text-anchor='end'>%.2f%%</text>\n", y, 100 * share);
	json_decref(index);
}

static void draw_legend(FILE *out, const json_t *ring)
{
	const json_t *backends = json_object_get(ring, "backends");
	const size_t count = json_array_size(backends);
	const size_t rows = count > LEGEND_ROWS ? LEGEND_ROWS - 1 : count;
	const size_t notes_y = (rows + (rows < count) + 1) * ROW_HEIGHT + ROW_HEIGHT / 2;
	double largest = 0;

	for (size_t i = 0; i < rows; i++)
		largest = fmax(largest, json_get_real(json_array_get(backends, i), "share"));
	fprintf(out, "<g font-size='13' transform='translate(%d %zu)'>\n", LEGEND_X,
		CENTRE - notes_y / 2 - ROW_HEIGHT / 2);
	fputs("<g text-anchor='end' fill='#59636e'><text x='186'>before</text>"
	      "<text x='244'>now</text></g>\n",
	      out);
	for (size_t i = 0; i < rows; i++)
		draw_row(out, json_array_get(backends, i), i, largest);
	if (rows < count)
		fprintf(out, "<text x='22' y='%zu'>and %zu more</text>\n", (rows + 1) * ROW_HEIGHT,
			count - rows);
	fprintf(out, "<g fill='#59636e' transform='translate(0 %zu)'>\n", notes_y);
	fputs("<text>Outer band: each arc's owner, clockwise from slot 0.</text>\n", out);
	fprintf(out, "<text y='18'>%s</text>\n",
		json_get_flag(ring, "rehashed")
			? "The last change hashed every key anew."
			: "Inner band: the arcs that moved, by former owner.");
	if (json_get_number(ring, "step") > 1)
		fprintf(out,
			"<text y='36'>Too many arcs to draw: this is one slot in %lld.</text>\n",
			json_get_number(ring, "step"));
	fputs("</g>\n</g>\n", out);
}

void ring_draw(FILE *out, const json_t *ring)
{
	fprintf(out,
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d "
		"%d' "
		"font-family='sans-serif' font-size='14' fill='#1f2328'>\n"
		"<rect width='100%%' height='100%%' fill='white'/>\n",
		WIDTH, HEIGHT, WIDTH, HEIGHT);
	draw_band(out, ring, false);
	if (!json_get_flag(ring, "rehashed"))
		draw_band(out, ring, true);
	draw_centre(out, ring);
	draw_legend(out, ring);
	fputs("</svg>\n", out);
}
