// SPDX-License-Identifier: MIT
/*
 * gateway_receive() requires that every frame is counted once or left untouched. The model adds:
 * a sound packet for a service is never passed or called malformed, a packet that has nothing to
 * do with one is always passed, and what is sound and rightly summed going in is so coming out.
 * Among such packets go those of conversations.c, which must reach the right backend.
 */
#include <net/ethernet.h>
#include <stdlib.h>
#include <string.h>

#include "conversations.h"
#include "model.h"

static uint32_t seconds_step;

void model_start(uint32_t time_step)
{
	seconds_step = time_step;
	conversations_start();
}

static void vary(struct recipe *recipe, struct packet *packet)
{
	/* Linux 6.1 refuses a tc test run of more than a page. */
	static const size_t sizes[] = { 64, 64, 1600, 3400 };

	packet->payload_size = choose(recipe, sizes[choose(recipe, ARRAY_SIZE(sizes))]);
	packet->traffic_class = choose(recipe, 256);
	packet->ttl = one_in(recipe, 16) ? 1 : 0;
	packet->may_fragment = one_in(recipe, 4);
	packet->options = one_in(recipe, 4) ? 8 * choose(recipe, 6) : 0;
	packet->padding = one_in(recipe, 4) ? choose(recipe, 32) : 0;
	packet->tag = one_in(recipe, 8) ? choose(recipe, 65536) : 0;
	packet->no_checksum = packet->protocol == IPPROTO_UDP && one_in(recipe, 8);
	if (one_in(recipe, 6)) {
		packet->fragment.size = 8 + 8 * choose(recipe, 180);
		packet->fragment.offset = 8 * choose(recipe, 2) * (packet->payload_size / 16);
	}
}

/* Few clients, so that packets meet the flows and fragments of earlier ones. */
static struct packet choose_packet(struct recipe *recipe, enum segment *arrival)
{
	static const uint8_t flags[] = { SYN, ACK, ACK, FIN | ACK, RST, SYN | ACK, 0, 0xff };
	/* The first two are nat, which rewrites the most and alone has replies. */
	int index = choose(recipe, one_in(recipe, 2) ? 2 : SETUP_COUNT);
	uint32_t client = choose(recipe, 4);
	struct packet packet;

	setup_choose(index);
	packet = one_in(recipe, 2) ? udp(client) : tcp(client, flags[choose(recipe, 8)]);
	if (one_in(recipe, 12))
		packet = ping(client);
	packet.to.address =
		service_address(1 + index + SETUP_COUNT * one_in(recipe, 16), setup.ipv6);
	packet.to.port += one_in(recipe, 16);
	*arrival = one_in(recipe, 3) ? BACK : WIDE;
	if (*arrival == BACK)
		packet = reversed(at_backend(packet, 'a' + choose(recipe, MODEL_BACKENDS)),
				  packet.flags);
	vary(recipe, &packet);
	if (one_in(recipe, 6)) {
		packet = error_about(packet, choose(recipe, MESSAGE_COUNT), packet.to.address,
				     choose(recipe, 128));
		*arrival = *arrival == BACK ? WIDE : BACK;
	}
	return packet;
}

static void damage(struct recipe *recipe, struct bytes *frame)
{
	for (size_t count = one_in(recipe, 2) ? 1 + choose(recipe, 4) : 0; count; count--) {
		size_t at = choose(recipe, frame->size < 128 ? frame->size : 128);

		if (one_in(recipe, 8))
			frame->size = at < ETHERNET_SIZE ? ETHERNET_SIZE : at;
		else if (one_in(recipe, 2))
			frame->data[at] ^= 1 << choose(recipe, 8);
		else
			frame->data[at] = choose(recipe, 256);
	}
}

static bool is_service_address(const struct ip_address *address)
{
	for (int index = 0; index < SETUP_COUNT; index++) {
		struct ip_address service = service_address(1 + index, index % 2);

		if (address_equal(address, &service))
			return true;
	}
	return false;
}

static bool is_backend_address(const struct ip_address *address)
{
	for (int i = 0; i < MODEL_BACKENDS; i++) {
		struct ip_address backend =
			host_address(BACK, HOST_BACKEND + i, !address_is_ipv4(address));

		if (address_equal(address, &backend))
			return true;
	}
	return false;
}

static void check_fate_of_sound(const struct view *in, const struct outcome *outcome)
{
	bool has_ports = in->protocol == IPPROTO_TCP || in->protocol == IPPROTO_UDP;

	if (!has_ports || in->fragment_offset)
		return;
	if (is_service_address(&in->to.address) && in->to.port == SERVICE_PORT)
		check(outcome->fate != PASSED && outcome->reason != DROP_malformed,
		      "a sound packet for a service was %s", outcome_text(outcome));
	else if (in->from.port != SERVICE_PORT ||
		 !(is_service_address(&in->from.address) || is_backend_address(&in->from.address)))
		check(outcome->fate == PASSED, "a packet for no service was %s",
		      outcome_text(outcome));
}

/* But for the TTL, and with it IPv4's checksum. */
static bool is_one_hop_later(const uint8_t *later, const struct view *in)
{
	const bool ipv4 = address_is_ipv4(&in->to.address);
	const size_t ttl = ipv4 ? 8 : 7, rest = ipv4 ? 12 : 8;
	struct view view;

	return !decode_ip(later, in->size, &view) && view.checksums_right >= in->checksums_right &&
	       view.ttl == in->ttl - 1 && view.protocol == in->protocol &&
	       !memcmp(later, in->ip, ttl) && !memcmp(later + rest, in->ip + rest, in->size - rest);
}

/* Goes down through any tunnel to the client's own packet. */
static void check_output(const struct view *in, const struct outcome *outcome)
{
	struct view out;
	const char *problem = decode_frame(&outcome->frame, &out);

	check(!problem, "%s: %s", outcome_text(outcome), problem);
	check(out.checksums_right || !in->checksums_right, "%s with a wrong checksum",
	      outcome_text(outcome));
	if (outcome->fate == ANSWERED)
		return;
	check(outcome->bytes == in->size, "%d bytes of %zu are counted", (int)outcome->bytes,
	      in->size);
	check(out.size <= segment_mtu(BACK), "%zu bytes exceed the MTU", out.size);
	if (out.size != in->size)
		check(out.size > in->size && is_one_hop_later(out.ip + out.size - in->size, in),
		      "the tunnel does not carry the packet as it came");
}

static const struct outcome *check_stray_packet(struct recipe recipe)
{
	enum segment arrival;
	struct packet packet = choose_packet(&recipe, &arrival);
	struct bytes frame = frame_on(arrival, packet);
	const struct outcome *outcome;
	struct view in;

	damage(&recipe, &frame);
	outcome = gateway_receive(arrival, &frame);
	if (memcmp(frame.data, host_mac(arrival, HOST_GATEWAY).bytes, ETH_ALEN) != 0 ||
	    decode_frame(&frame, &in))
		return outcome;
	check_fate_of_sound(&in, outcome);
	if (outcome->fate != PASSED && outcome->fate != DROPPED &&
	    !outcome->events.packets_fragmented)
		check_output(&in, outcome);
	return outcome;
}

const struct outcome *model_check(const uint8_t *bytes, size_t size)
{
	struct recipe recipe = { bytes, size };

	if (one_in(&recipe, 256))
		conversations_change_pool(&recipe);
	if (one_in(&recipe, 256))
		conversations_wait(seconds_step * (1 + choose(&recipe, 200 / seconds_step)));
	return one_in(&recipe, 3) ? conversations_step(&recipe) : check_stray_packet(recipe);
}

const struct outcome *model_check_random(unsigned short seed[3])
{
	uint8_t recipe[64];

	for (size_t i = 0; i < sizeof(recipe); i++)
		recipe[i] = nrand48(seed) >> 8;
	return model_check(recipe, sizeof(recipe));
}
