// SPDX-License-Identifier: MIT
/*
 * Promises 1 and 2 as a model: a new flow goes to the owner in a ring that is built here, and an
 * open one stays where it began.
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "config/settings.h"
#include "conversations.h"
#include "ring/ring.h"

enum { CLIENTS_EACH = 4, VNODES = 16 };

enum phase { IDLE, HALF_OPEN, OPEN };

struct conversation {
	enum phase phase;
	char backend;
	time_t heard_at;
};

static struct modelled_pool {
	char backends[MODEL_BACKENDS + 1]; /* as in start() */
	char active[MODEL_BACKENDS][2];
	uint16_t owners[RING_SLOTS]; /* indexes into `active` */
	struct conversation tcp[CLIENTS_EACH], udp[CLIENTS_EACH];
} pools[SETUP_COUNT];

static time_t skipped_seconds;

static time_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + skipped_seconds;
}

void conversations_wait(uint32_t seconds)
{
	gateway_neglect(seconds);
	skipped_seconds += seconds;
}

static void build_ring(struct modelled_pool *pool)
{
	struct ring_member members[MODEL_BACKENDS];
	struct ring_spec spec = { .members = members, .vnodes = VNODES, .balance = 1050 };

	for (const char *backend = pool->backends; *backend; backend++) {
		if (isupper(*backend))
			continue;
		pool->active[spec.member_count][0] = *backend;
		members[spec.member_count] =
			(struct ring_member){ .name = pool->active[spec.member_count],
					      .weight = 1 };
		spec.member_count++;
	}
	ring_build(&spec, pool->owners);
}

static char owner_of(const struct modelled_pool *pool, const struct packet *packet)
{
	const struct hash_key key = hash_key_from_seed(0);
	const struct flow flow = gateway_flow(packet);

	return pool->active[pool->owners[flow_slot(&key, &flow, false)]][0];
}

/* Lasts until the next call. */
static const char *services_text(void)
{
	static const char *const protocols[] = { "tcp", "udp" };
	static char *text;
	char settings[32], name[16];
	size_t size;

	free(text);

	FILE *out = open_memstream(&text, &size);

	snprintf(settings, sizeof(settings), "vnodes: %d", VNODES);
	for (int index = 0; index < SETUP_COUNT; index++) {
		setup_choose(index);
		for (size_t i = 0; i < ARRAY_SIZE(protocols); i++) {
			snprintf(name, sizeof(name), "%s%d", protocols[i], index);
			write_service(out, name, protocols[i], 1 + index, pools[index].backends,
				      settings);
		}
	}
	fclose(out);
	return text;
}

void conversations_start(void)
{
	plan = (struct plan){ .flows = plan.flows };
	for (int index = 0; index < SETUP_COUNT; index++) {
		memset(&pools[index], 0, sizeof(pools[index]));
		memcpy(pools[index].backends, "ab", sizeof("ab"));
		build_ring(&pools[index]);
	}
	start(NULL, .more = services_text());
}

void conversations_change_pool(struct recipe *recipe)
{
	struct modelled_pool *pool = &pools[choose(recipe, SETUP_COUNT)];
	const size_t surely_active = choose(recipe, MODEL_BACKENDS);
	char *next = pool->backends;

	for (size_t i = 0; i < MODEL_BACKENDS; i++) {
		const char forms[] = { 'a' + i, 'A' + i, 0 };

		*next = forms[i == surely_active ? 0 : choose(recipe, sizeof(forms))];
		next += *next != 0;
	}
	*next = 0;
	build_ring(pool);
	plan.more = services_text();
	change(NULL);
}

/* In nat the backend answers every packet. */
static const struct outcome *exchange(struct conversation *conversation, struct packet packet,
				      uint8_t answer_flags)
{
	expect_at(conversation->backend, packet);
	if (setup.mode == MODE_NAT && !(packet.flags & RST))
		expect_reply(conversation->backend, reversed(packet, answer_flags));
	conversation->heard_at = now();
	return last;
}

static const struct outcome *step_udp(const struct modelled_pool *pool,
				      struct conversation *conversation, struct packet packet)
{
	const time_t silence = now() - conversation->heard_at;

	if (conversation->phase == IDLE || silence > UDP_TIMEOUT + SLACK)
		conversation->backend = owner_of(pool, &packet);
	/* Too near the timeout to say. */
	else if (silence >= UDP_TIMEOUT - SLACK)
		conversation->backend = deliver(packet);
	conversation->phase = OPEN;
	return exchange(conversation, packet, 0);
}

static const struct outcome *step_tcp(const struct modelled_pool *pool,
				      struct conversation *conversation, struct packet packet,
				      struct recipe *recipe)
{
	const time_t limit = conversation->phase == OPEN ? TCP_TIMEOUT : HANDSHAKE_TIMEOUT;

	if (conversation->phase != IDLE && now() - conversation->heard_at >= limit - SLACK) {
		/* Nothing is promised any more, and the client gives up. */
		packet.flags = RST;
		conversation->phase = IDLE;
		deliver(packet);
		return last;
	}
	if (conversation->phase == IDLE)
		conversation->backend = owner_of(pool, &packet);
	if (conversation->phase == IDLE ||
	    (conversation->phase == HALF_OPEN && one_in(recipe, 4))) {
		packet.flags = SYN;
		packet.sequence--;
		conversation->phase = HALF_OPEN;
		return exchange(conversation, packet, SYN | ACK);
	}
	if (conversation->phase == OPEN && one_in(recipe, 6)) {
		packet.flags = one_in(recipe, 2) ? RST : FIN | ACK;
		conversation->phase = IDLE;
	} else {
		conversation->phase = OPEN;
	}
	return exchange(conversation, packet, packet.flags);
}

const struct outcome *conversations_step(struct recipe *recipe)
{
	const int index = (int)choose(recipe, SETUP_COUNT);
	const uint32_t client = choose(recipe, CLIENTS_EACH);
	struct modelled_pool *pool = &pools[index];

	setup_choose(index);

	struct packet packet = one_in(recipe, 3) ? udp(0) : tcp(0, ACK);

	/* Five bytes away from the model's other clients, whose packets have up to four damaged. */
	packet.from = (struct endpoint){ client_address(0x1ff00 + 0x80 + client, setup.ipv6),
					 0x1100 + index };
	packet.to.address = service_address(1 + index, setup.ipv6);
	return packet.protocol == IPPROTO_UDP ? step_udp(pool, &pool->udp[client], packet)
					      : step_tcp(pool, &pool->tcp[client], packet, recipe);
}
