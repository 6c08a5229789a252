// SPDX-License-Identifier: MIT
/* `rebalance`: the daemon samples, this process plans, and the plan goes back as one change. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/hot_keys.h"
#include "cli/print.h"
#include "config/values.h"
#include "reports/survey.h"

enum { SECONDS_FOR_ONE_ROUND = 3, ROUNDS_TO_COOL = 3 };

struct terms {
	enum measure measure;
	uint32_t seconds, every; /* 0: not given */
};

static const struct setting flags[] = {
	{ SETTING(terms, measure, "by", choice), WORDS(measure_names), .fallback = "packets",
	  .argument = "packets|bytes", .help = "what to even out" },
	{ SETTING(terms, seconds, "for", duration), .least = 1, .most = MAX_SURVEY_SECONDS,
	  .argument = "TIME", .help = "how long to sample (default 3s; with --every, up to 10s)" },
	{ SETTING(terms, every, "every", duration), .least = 1, .most = MAX_TIMEOUT_SECONDS,
	  .argument = "TIME", .help = "keep at it, until interrupted" },
};

const struct setting_table rebalance_flags = { flags, ARRAY_SIZE(flags) };

/* Takes the settings. */
static json_t *ask(const struct invocation *invocation, enum request_kind kind, json_t *settings,
		   struct error *error)
{
	const struct request request = { .kind = kind,
					 .service = invocation->operands[0],
					 .settings = settings,
					 .deadline = NO_DEADLINE,
					 .dry_run = invocation->options[OPTION_DRY_RUN] };
	struct call call = invocation_call(invocation);
	json_t *reply = call_daemon(&call, &request, error);

	json_decref(settings);
	return reply;
}

static const json_t *only_service(const json_t *reply)
{
	return json_array_get(json_object_get(reply, "services"), 0);
}

static json_t *ask_for_pins(const struct invocation *invocation, struct error *error)
{
	json_t *reply = ask(invocation, REQUEST_PINS, NULL, error);

	if (!reply || json_says(only_service(reply), "affinity", "client"))
		return reply;
	json_decref(reply);
	fail(error,
	     "rebalance cannot help service %s: without `affinity: client`, each client's flows "
	     "are spread over all backends already",
	     invocation->operands[0]);
	return NULL;
}

static json_t *make_plan(const struct invocation *invocation, uint32_t seconds,
			 struct rebalancing *rebalancing, struct error *error)
{
	json_t *pins = ask_for_pins(invocation, error), *survey = NULL, *plan = NULL;

	if (pins)
		survey = ask(invocation, REQUEST_CLIENTS,
			     json_pack("{ss so so}", "by", rebalancing->measure, "for",
				       json_sprintf("%u", seconds), "count",
				       json_sprintf("%d", MAX_SURVEY_CLIENTS)),
			     error);
	if (survey)
		plan = rebalance_plan(rebalancing, only_service(survey),
				      json_object_get(only_service(pins), "pins"));
	json_decref(survey);
	json_decref(pins);
	return plan;
}

static int carry_out(const struct invocation *invocation, const json_t *plan, struct error *error)
{
	json_t *aims = json_object(), *reply;
	const json_t *entry;
	size_t i;

	json_array_foreach(json_object_get(plan, "dropped"), i, entry)
		json_object_set_new(aims, json_string_value(entry), json_string(""));
	json_array_foreach(json_object_get(plan, "moves"), i, entry)
		json_object_set_new(
			aims, json_get_text(entry, "client"),
			json_sprintf("%s %.0f", json_get_text(entry, "to"),
				     MAX(WHOLE_LOAD * json_get_real(entry, "share"), 1)));
	if (!json_object_size(aims)) {
		json_decref(aims);
		return 0;
	}
	reply = ask(invocation, REQUEST_REBALANCE, aims, error);
	json_decref(reply);
	return reply ? 0 : -1;
}

static void print_plan(const json_t *plan)
{
	const char *would = json_get_flag(plan, "dry_run") ? "would " : "";
	const json_t *moves = json_object_get(plan, "moves"), *entry;
	size_t i;

	printf("%s: %.0f %s/s", json_get_text(plan, "service"), json_get_real(plan, "per_second"),
	       json_get_text(plan, "by"));
	if (json_object_get(plan, "peak_before"))
		printf("; the busiest backend has %.2f times its share, and whole clients allow "
		       "%.2f",
		       json_get_real(plan, "peak_before"), json_get_real(plan, "best_peak"));
	putchar('\n');
	json_array_foreach(json_object_get(plan, "dropped"), i, entry)
		printf("  %sunpin %s, which has cooled\n", would, json_string_value(entry));
	json_array_foreach(moves, i, entry)
		printf("  %smove %s (%.1f%% of the load) from %s to %s\n", would,
		       json_get_text(entry, "client"), 100 * json_get_real(entry, "share"),
		       json_get_text(entry, "from"), json_get_text(entry, "to"));
	if (json_array_size(moves))
		printf("  that %s %.2f, once the connections that are open now have ended\n",
		       *would ? "would leave" : "leaves", json_get_real(plan, "peak_after"));
	if (json_object_get(plan, "obstacle"))
		printf("  cannot help%s: %s\n", json_array_size(moves) ? " further" : "",
		       json_get_text(plan, "obstacle"));
	else if (!json_array_size(moves))
		puts("  near enough: nothing to move");
}

static int run_round(const struct invocation *invocation, uint32_t seconds,
		     struct rebalancing *rebalancing, struct error *error)
{
	json_t *plan = make_plan(invocation, seconds, rebalancing, error);
	const int result = plan ? carry_out(invocation, plan, error) : -1;

	if (!result) {
		json_object_set_new(plan, "dry_run",
				    json_boolean(invocation->options[OPTION_DRY_RUN]));
		invocation_print(invocation, plan, print_plan);
		fflush(stdout);
	}
	json_decref(plan);
	return result;
}

int command_rebalance(const struct invocation *invocation, struct error *error)
{
	struct terms terms = { 0 };

	if (json_apply_settings(&rebalance_flags, &terms, invocation->settings, error))
		return -1;
	if (!terms.seconds)
		terms.seconds =
			terms.every ? MIN(terms.every, MAX_SURVEY_SECONDS) : SECONDS_FOR_ONE_ROUND;
	if (terms.every && terms.every < terms.seconds)
		return fail(error, "--for is longer than --every");

	struct rebalancing rebalancing = { measure_names[terms.measure],
					   terms.every ? ROUNDS_TO_COOL : 1, json_object() };
	const int result = run_round(invocation, terms.seconds, &rebalancing, error);

	/* After a good start a failure is likely to pass, as when the daemon restarts. */
	while (!result && terms.every) {
		sleep(terms.every - terms.seconds);
		if (run_round(invocation, terms.seconds, &rebalancing, error)) {
			fprintf(stderr, "ringlb: %s\n", error->text);
			sleep(terms.seconds);
		}
	}
	json_decref(rebalancing.cool_rounds);
	return result;
}
