// SPDX-License-Identifier: MIT
/* The config admits no name with markup in it, but the picture does not rely on that. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "cli/ring.h"

static void names_stay_text(void **state)
{
	json_t *ring =
		json_pack("{ss s[{ss sf}] s[{si si sn}]}", "service", "<b>&", "backends", "name",
			  "<b>%s", "share", 1.0, "arcs", "slot", 0, "owner", 0, "owner_before");
	struct text_buffer buffer;
	char *picture;

	(void)state;
	ring_draw(text_buffer_open(&buffer), ring);
	picture = text_buffer_close(&buffer);
	assert_null(strstr(picture, "<b>"));
	assert_non_null(strstr(picture, ">&#60;b&#62;&#38;</text>"));
	assert_non_null(strstr(picture, "<title>&#60;b&#62;%s</title>"));
	free(picture);
	json_decref(ring);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(names_stay_text) };

	return cmocka_run_group_tests_name("ring_svg", tests, NULL, NULL);
}
