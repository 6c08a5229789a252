// SPDX-License-Identifier: MIT
/* The services under test, and the packets of their clients. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/settings.h"
#include "scenario.h"

struct setup setup;
struct plan plan;

void setup_choose(int index)
{
	static const enum mode modes[] = { MODE_NAT,  MODE_DSR, MODE_IPIP,
					   MODE_IPIP, MODE_GUE, MODE_GUE };
	bool crossed = index / 2 == 3 || index / 2 == 5;

	setup.mode = modes[index / 2];
	setup.ipv6 = index % 2;
	setup.backend_ipv6 = setup.ipv6 != crossed;
}

struct ip_address backend_address(char backend)
{
	int host = HOST_BACKEND + tolower(backend) - 'a';

	return plan.remote ? remote_address(host, setup.backend_ipv6)
			   : host_address(plan.segment, host, setup.backend_ipv6);
}

void write_service(FILE *out, const char *name, const char *protocol, int number, const char *pool,
		   const char *settings)
{
	struct ip_address address = service_address(number, setup.ipv6);

	fprintf(out, "- {name: %s, protocol: %s, address: '%s', port: %d, mode: %s, backends: [",
		name, protocol, address_text(&address).text, SERVICE_PORT, mode_name(setup.mode));
	for (const char *backend = pool; *backend; backend++) {
		address = backend_address(*backend);
		fprintf(out, "{name: %c, address: '%s', drain: %s", tolower(*backend),
			address_text(&address).text, isupper(*backend) ? "true" : "false");
		if (plan.backend_port)
			fprintf(out, ", port: %d", plan.backend_port);
		fputs("}, ", out);
	}
	fprintf(out, "], %s}\n", settings ?: "");
}

const char *plan_text(void)
{
	static char *text;
	size_t size;
	FILE *out;

	free(text);
	out = open_memstream(&text, &size);
	fprintf(out,
		"interfaces: " ATTACHED_LINKS "\nhook: xdp\nflows: %u\ntimeouts: {%s}\nservices:\n",
		plan.flows ?: SMALL_TABLE, plan.timeouts ?: "");
	if (plan.pool) {
		write_service(out, "tcp", "tcp", 1, plan.pool, plan.settings);
		write_service(out, "udp", "udp", 1, plan.pool, plan.settings);
	}
	fputs(plan.more ?: "", out);
	fclose(out);
	return text;
}

void plan_change(const char *pool)
{
	plan.pool = pool;
	gateway_publish(plan_text());
}

void plan_start(struct plan next)
{
	/* A smaller table would be refused while the last scenario's flows are open. */
	if (plan.flows)
		gateway_wait(IDLE_MEMORY);
	plan = next;
	plan_change(next.pool);
	/* Twice, since an id is released by the second sweep that finds it unused. */
	gateway_wait(IDLE_MEMORY + SLACK);
	gateway_wait(TCP_TIMEOUT);
	gateway_clear_lingering();
	wire_clear();
}

const struct backend_report *find_backend(const char *service, char backend)
{
	const struct report *report = gateway_report();

	for (size_t i = 0; i < report->service_count; i++) {
		const struct service_report *found = &report->services[i];

		for (size_t j = 0; j < found->backend_count && !strcmp(found->name, service); j++)
			if (found->backends[j].name[0] == backend)
				return &found->backends[j];
	}
	return NULL;
}

static const char *const services[] = { "tcp", "udp" };

uint32_t open_flows(char backend)
{
	uint32_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(services); i++) {
		const struct backend_report *found = find_backend(services[i], backend);

		count += found ? found->flows : 0;
	}
	return count;
}

void cut(char backend)
{
	for (size_t i = 0; i < ARRAY_SIZE(services); i++) {
		const struct backend_report *found = find_backend(services[i], backend);

		if (found)
			gateway_cut(found->id);
	}
}

/* A client's number is its address, and from 65,536 up also its port. */
static struct packet from_client(uint32_t client, uint8_t protocol)
{
	return (struct packet){
		.from = { client_address(client & 0xffff, setup.ipv6), 40000 + (client >> 16) },
		.to = { service_address(1, setup.ipv6), SERVICE_PORT },
		.protocol = protocol,
		.id = client & 0xffff,
		.payload_size = 33,
	};
}

struct packet tcp(uint32_t client, uint8_t flags)
{
	struct packet packet = from_client(client, IPPROTO_TCP);

	packet.flags = flags;
	packet.sequence = flags & SYN ? 1000 : 1001;
	packet.acknowledgement = flags & ACK ? 5001 : 0;
	if (!(flags & PSH))
		packet.payload_size = 0;
	return packet;
}

struct packet udp(uint32_t client)
{
	return from_client(client, IPPROTO_UDP);
}

struct packet ping(uint32_t client)
{
	struct packet packet = from_client(client, IPPROTO_ICMP);

	packet.message = ECHO_REQUEST;
	packet.word = 0x12340001;
	return packet;
}

struct packet at_backend(struct packet packet, char backend)
{
	packet.ttl = (packet.ttl ?: DEFAULT_TTL) - 1 ?: ZERO_TTL;
	if (setup.mode != MODE_NAT)
		return packet;
	packet.to.address = backend_address(backend);
	packet.to.port = plan.backend_port ?: packet.to.port;
	return packet;
}

struct packet reversed(struct packet packet, uint8_t flags)
{
	struct packet back = packet;

	back.from = packet.to;
	back.to = packet.from;
	back.ttl = 0;
	back.flags = flags;
	back.sequence = flags & SYN ? 5000 : 5001;
	back.acknowledgement = 1001;
	return back;
}

struct packet from_backend(struct packet seen_by_client, char backend)
{
	if (setup.mode == MODE_NAT) {
		seen_by_client.from.address = backend_address(backend);
		seen_by_client.from.port = plan.backend_port ?: seen_by_client.from.port;
	}
	seen_by_client.ttl = (seen_by_client.ttl ?: DEFAULT_TTL) + 1;
	return seen_by_client;
}

struct packet error_about(struct packet packet, enum message message, struct ip_address from,
			  size_t quote_size)
{
	static struct bytes quote;

	quote.size = 0;
	build_ip(&packet, &quote);
	return (struct packet){
		.from.address = from,
		.to.address = packet.from.address,
		.protocol = IPPROTO_ICMP,
		.message = message,
		.word = message == TOO_BIG ? 1400 : 0,
		.payload = quote.data,
		.payload_size = quote_size < quote.size ? quote_size : quote.size,
	};
}

static void build_arrival(enum segment segment, const struct packet *packet, struct bytes *frame)
{
	build_frame(packet, host_mac(segment, HOST_ROUTER).bytes,
		    host_mac(segment, HOST_GATEWAY).bytes, frame);
}

struct bytes frame_on(enum segment segment, struct packet packet)
{
	struct bytes frame;

	build_arrival(segment, &packet, &frame);
	return frame;
}

const struct outcome *last;

const struct outcome *receive(enum segment segment, struct packet packet)
{
	struct bytes frame = frame_on(segment, packet);

	return last = gateway_receive(segment, &frame);
}

/* The last byte of the MAC that XDP sent a packet to, or 0. */
static int next_host(enum segment segment, struct packet packet)
{
	struct bytes frame;

	build_arrival(segment, &packet, &frame);
	return gateway_run(segment, &frame) == XDP_REDIRECT ? frame.data[5] : 0;
}

char steer(struct packet packet)
{
	int host = next_host(FRONT, packet);

	return host ? 'a' + host - HOST_BACKEND : 0;
}

char steer_handshake(uint32_t client)
{
	struct packet syn = tcp(client, SYN);
	char backend = steer(syn);

	if (backend && setup.mode == MODE_NAT &&
	    !next_host(plan.segment, from_backend(reversed(syn, SYN | ACK), backend)))
		return 0;
	return steer(tcp(client, ACK)) == backend ? backend : 0;
}
