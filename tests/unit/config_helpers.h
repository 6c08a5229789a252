/* SPDX-License-Identifier: MIT */
/* What the tests of user/config share. */
#ifndef RINGLB_TESTS_CONFIG_HELPERS_H
#define RINGLB_TESTS_CONFIG_HELPERS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "config/changes.h"
#include "config/file.h"
#include "config/parse.h"
#include "config/settings.h"
#include "config/state.h"
#include "config/validate.h"

#include <cmocka.h>

/* cmocka's macro would hide the function of base/error.h. */
#undef fail
#define FAIL_TEST(...) (print_error(__VA_ARGS__), _fail(__FILE__, __LINE__), abort())

/* One service in flow style, and a file with that service alone. */
#define SERVICE(name, port, rest)                                                                  \
	"- {name: " name ", address: 192.0.2.1, port: " port ", " rest "}\n"
#define WEB(rest) "services:\n" SERVICE("web", "80", rest)

static inline void expect_text(const char *text, const char *part)
{
	if (!strstr(text, part))
		FAIL_TEST("expected \"%s\" in \"%s\"\n", part, text);
}

static inline struct config *parsed(const char *text)
{
	struct error error;
	struct config *config = config_parse(text, strlen(text), "f", &error);

	if (!config)
		FAIL_TEST("%s\n%.2000s\n", error.text, text);
	return config;
}

static inline void expect_refusal(const char *text, const char *message)
{
	struct error error;

	if (config_parse(text, strlen(text), "f", &error))
		FAIL_TEST("accepted: %.2000s\n", text);
	expect_text(error.text, message);
}

static inline void expect_equal(const struct config *actual, const struct config *expected)
{
	if (!config_equal(actual, expected))
		FAIL_TEST("got:\n%.4000s\nexpected:\n%.4000s\n", config_format(actual),
			  config_format(expected));
}

/* Reading back validates, too. */
static inline void expect_round_trip(const struct config *config)
{
	char *text = config_format(config);
	struct config *again = parsed(text);

	expect_equal(again, config);
	config_free(again);
	free(text);
}

#endif
