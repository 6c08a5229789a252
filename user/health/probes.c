// SPDX-License-Identifier: MIT
/* The probes: one for each question to an address, at its own moment in the interval. */
#include <errno.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/memory.h"
#include "config/check.h"
#include "config/settings.h"
#include "health/internal.h"

enum {
	NEWCOMER_SPACING_US = 100, /* between the first runs of probes that are new together */
	TIMER_SLACK_US = 20000,	   /* libevent's clock is coarse, so a timer may fire early */
	LATE_RUNS = 32,		   /* with so many under way, one that is late waits */
	TIMEOUT_PARTS = 4,
};

static void wake_in(struct probe *probe, uint64_t microseconds)
{
	const struct timeval delay = timeval_of(microseconds);

	probe->due = clock_microseconds() + microseconds;
	event_add(probe->timer, &delay);
}

/* Finds the probe's next moment, counting one that is all but here as taken. */
static void take_turn(struct probe *probe)
{
	const uint64_t interval = probe->check->interval * UINT64_C(1000);
	const uint64_t phase = XXH3_64bits(&probe->key, sizeof(probe->key)) % interval;
	const uint64_t now = clock_microseconds() + TIMER_SLACK_US;

	probe->next_turn = now + interval - (now + phase) % interval;
}

static void schedule(struct probe *probe)
{
	const uint64_t now = clock_microseconds();

	wake_in(probe, probe->next_turn > now ? probe->next_turn - now : 0);
}

void probe_hurry(struct probe *probe)
{
	if (!probe->running)
		wake_in(probe, (uint64_t)probe->health->newcomers++ * NEWCOMER_SPACING_US);
}

static void stop(struct probe *probe)
{
	probe->kind->stop(probe);
	probe->health->running -= probe->running;
	probe->running = false;
}

/* Ends a run that has shown nothing. */
void probe_abandon(struct probe *probe)
{
	stop(probe);
	schedule(probe);
}

void probe_finish(struct probe *probe, enum outcome outcome, const char *format, ...)
{
	const char *type = settings_find(&check_settings, "type")
				   ->words[probe->type == CHECK_UDP_PORT ? CHECK_UDP : probe->type];
	char reason[HEALTH_REASON_SIZE];
	const int length = probe->port ? sprintf(reason, "%s port %u: ", type, probe->port)
				       : sprintf(reason, "%s: ", type);
	struct watch *watch;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason + length, sizeof(reason) - length, format, arguments);
	va_end(arguments);
	probe_abandon(probe);
	LIST_FOREACH(watch, &probe->watches, link)
		(probe->kind->hear ?: path_hear_probe)(watch, outcome, reason);
}

void probe_fail_by_errno(struct probe *probe, int number)
{
	const bool ours = number == EMFILE || number == ENFILE || number == ENOMEM ||
			  number == ENOBUFS || number == EADDRNOTAVAIL || number == EAGAIN ||
			  number == EAFNOSUPPORT || number == EPERM;
	const enum outcome failure = number == ECONNREFUSED ? OUTCOME_REFUSED : OUTCOME_FAILED;

	probe_finish(probe, ours ? OUTCOME_UNABLE : failure, "%s", strerror(number));
}

/*
 * The timeout is waited out in parts. However long the loop stands still, as it does for a large
 * publish, that uses up one part alone, and the backend has the others to answer in.
 */
static void wait_for_answer(struct probe *probe)
{
	probe->parts_left--;
	wake_in(probe, probe->check->timeout * UINT64_C(1000) / TIMEOUT_PARTS);
}

static void start(struct probe *probe)
{
	probe->running = true;
	take_turn(probe);
	probe->parts_left = TIMEOUT_PARTS;
	wait_for_answer(probe);
	if (++probe->health->running > probe->health->most_running)
		probe_fail_by_errno(probe, EMFILE);
	else
		probe->kind->start(probe);
}

/*
 * The runs that fell due during a pause would all start at once, and could overrun a server that
 * answers many of them. Each waits as long again as it is late, which keeps them as far apart.
 */
static void start_unless_late(struct probe *probe)
{
	const uint64_t now = clock_microseconds();

	if (probe->health->running >= LATE_RUNS && now > probe->due + TIMER_SLACK_US)
		wake_in(probe, (now - probe->due) % (probe->check->interval * UINT64_C(1000)));
	else
		start(probe);
}

static void on_timer(int fd, short what, void *context)
{
	struct probe *probe = context;

	(void)fd, (void)what;
	if (!probe->running)
		start_unless_late(probe);
	else if (probe->parts_left)
		wait_for_answer(probe);
	else if (probe->kind->time_out)
		probe->kind->time_out(probe);
	else if (probe->type == CHECK_ICMP && wire_losses(probe->health) != probe->question.losses)
		probe_fail_by_errno(probe, ENOBUFS);
	else
		probe_finish(probe, OUTCOME_FAILED, "no answer within %u ms",
			     probe->check->timeout);
}

static int compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct probe_key));
}

/* Of all that shapes a probe but its port. How outcomes are counted is each watch's own affair. */
static uint64_t digest_check(const struct service *service)
{
	struct service plain = { .check = service->check };
	uint64_t digest = 0;

	plain.check.type = check_type_of(service);
	plain.check.port = 0;
	plain.check.rise = plain.check.fall = 0;
	plain.check.real_path = false;
	SETTINGS_FOREACH(setting, &check_settings)
		digest = XXH3_64bits_withSeed((char *)&plain + setting->offset, setting->size,
					      digest);
	return digest;
}

/* Makes one if there is none. With a `path_id` it is for that watch alone. */
struct probe *probe_find(struct health *health, const struct service *service,
			 const struct backend *backend, const struct probe_kind *kind,
			 uint16_t path_id)
{
	if (health->digested != service)
		health->digest = digest_check(service);
	health->digested = service;

	const uint16_t port = check_port_of(service, backend);
	const bool proxied = check_sends_proxy_header(service, backend);
	const struct probe_key key = { backend->address, health->digest + port +
								 ((uint64_t)path_id << 16) +
								 ((uint64_t)proxied << 32) };
	struct probe **found = tfind(&key, &health->probes, compare_keys);
	struct probe *probe = found ? *found : memory_zeroed(1, sizeof(*probe));

	probe->check = &service->check;
	if (found)
		return probe;
	probe->key = key;
	probe->health = health;
	probe->type = check_type_of(service);
	probe->kind = kind;
	probe->port = port;
	probe->by_path = path_id;
	probe->proxied = proxied;
	probe->timer = evtimer_new(health->base, on_timer, probe);
	tsearch(probe, &health->probes, compare_keys);
	take_turn(probe);
	schedule(probe);
	return probe;
}

void probe_free(struct probe *probe)
{
	stop(probe);
	tdelete(probe, &probe->health->probes, compare_keys);
	event_free(probe->timer);
	free(probe);
}
