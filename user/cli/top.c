// SPDX-License-Identifier: MIT
/* `top`: asks for the status and the heaviest clients side by side, while the keys work. */
#include <poll.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/print.h"
#include "cli/top.h"
#include "reports/survey.h"

/* A request that is made again and again. */
struct feed {
	struct request request;
	int fd; /* -1 between requests */
	double due;
};

struct top {
	struct call call;
	struct feed status, survey;
	uint32_t interval;
	double status_time;
	struct top_view view;
};

/* Takes the status, which the daemon read at about this time. */
static void take_status(struct top *top, json_t *status, double time)
{
	top_add_rates(status, top->view.status, time - top->status_time);
	json_decref(top->view.status);
	top->view.status = status;
	top->status_time = time;
	*top->view.trouble.text = '\0';
}

static int fetch_status(struct top *top, struct error *error)
{
	json_t *status = call_daemon(&top->call, &top->status.request, error);

	if (!status)
		return -1;
	take_status(top, status, clock_seconds());
	return 0;
}

static void ask_if_due(struct top *top, struct feed *feed)
{
	const double now = clock_seconds();

	if (feed->fd >= 0 && feed == &top->status && now > feed->due + top->interval)
		fail(&top->view.trouble, "the daemon is slow to reply");
	if (feed->fd >= 0 || now < feed->due)
		return;
	feed->due = now + top->interval;
	feed->fd = call_begin(&top->call, &feed->request, &top->view.trouble);
}

static json_t *receive(struct top *top, struct feed *feed, struct error *error)
{
	json_t *reply = call_finish(&top->call, feed->fd, &feed->request, error);

	feed->fd = -1;
	return reply;
}

/* Waits for a key, a reply, a signal or the next request's time. False when it is time to quit. */
static bool take_input(struct top *top)
{
	struct pollfd inputs[] = { { .fd = STDIN_FILENO, .events = POLLIN },
				   { .fd = top->status.fd, .events = POLLIN },
				   { .fd = top->survey.fd, .events = POLLIN } };
	const double pause = top->status.fd < 0 ? top->status.due - clock_seconds() : top->interval;
	struct error unused;

	poll(inputs, ARRAY_SIZE(inputs), (int)(1000 * MAX(pause, 0)) + 1);
	if (inputs[1].revents) {
		const double time = clock_seconds();
		json_t *status = receive(top, &top->status, &top->view.trouble);

		if (status)
			take_status(top, status, time);
	}
	if (inputs[2].revents) {
		json_decref(top->view.survey);
		top->view.survey = receive(top, &top->survey, &unused);
	}
	return !(inputs[0].revents & (POLLHUP | POLLERR)) && top_screen_take_keys(&top->view);
}

static int watch(struct top *top, struct error *error)
{
	if (top_screen_open(error))
		return -1;
	top->status.due = top->status_time + top->interval;
	do {
		ask_if_due(top, &top->status);
		if (!top->view.hides_clients)
			ask_if_due(top, &top->survey);
		top_screen_draw(&top->view);
	} while (take_input(top));
	top_screen_close();
	return 0;
}

static int print_once(struct top *top, struct error *error)
{
	sleep(top->interval);
	if (fetch_status(top, error))
		return -1;
	print_json(top->view.status);
	return 0;
}

int command_top(const struct invocation *invocation, struct error *error)
{
	const char *service = invocation->operand_count ? invocation->operands[0] : NULL;
	const bool json = invocation->options[OPTION_JSON];
	struct survey terms = { 0 };
	int result;

	if (invocation->options[OPTION_CLIENTS])
		return command_top_clients(invocation, error);
	settings_init(&survey_settings, &terms);
	if (json_apply_settings(&survey_settings, &terms, invocation->settings, error))
		return -1;
	if (!json && !(isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)))
		return fail(error, "top needs a terminal; for a script, give --json or --clients");

	struct top top = {
		.call = invocation_call(invocation),
		.status = { .request = { .kind = REQUEST_STATUS, .service = service }, .fd = -1 },
		.survey = { .request = { .kind = REQUEST_CLIENTS,
					 .service = service,
					 .settings = invocation->settings },
			    .fd = -1 },
		.interval = terms.seconds,
	};

	result = fetch_status(&top, error) ?: (json ? print_once : watch)(&top, error);
	json_decref(top.view.status);
	json_decref(top.view.survey);
	return result;
}
