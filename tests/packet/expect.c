// SPDX-License-Identifier: MIT
/* What each mode must make of a packet. The expected bytes are built afresh and compared. */
#include <net/ethernet.h>
#include <stdio.h>
#include <string.h>

#include "scenario.h"

void check_fate(const struct outcome *outcome, enum fate fate, enum drop_reason reason)
{
	static struct outcome expected;
	char text[128];

	if (outcome->fate == fate && outcome->reason == reason)
		return;
	expected.fate = fate;
	expected.reason = reason;
	snprintf(text, sizeof(text), "%s", outcome_text(&expected));
	check_failed("expected \"%s\", got \"%s\"", text, outcome_text(outcome));
}

void check_bytes(const uint8_t *got, size_t size, struct packet expected)
{
	struct bytes bytes = { 0 };

	build_ip(&expected, &bytes);
	check(size == bytes.size, "the IP packet has %zu bytes, not %zu", size, bytes.size);
	for (size_t i = 0; i < size; i++)
		check(got[i] == bytes.data[i], "byte %zu of the IP packet is %02x, not %02x", i,
		      got[i], bytes.data[i]);
}

struct view check_frame(const struct bytes *frame)
{
	struct view view;
	const char *problem = decode_frame(frame, &view);

	check(!problem, "%s", problem);
	check(view.checksums_right, "a checksum is wrong");
	return view;
}

static void check_address(const struct ip_address *got, struct ip_address expected)
{
	check(address_equal(got, &expected), "the address is %s, not %s", address_text(got).text,
	      address_text(&expected).text);
}

/* A test run does not tell where a redirect leads, but the MACs do. */
static void check_link(enum segment arrival, enum segment way_out, int host)
{
	check(!last->punted, "%s", outcome_text(last));
	check(last->verdict == (arrival == way_out ? XDP_TX : XDP_REDIRECT), "the verdict is %d",
	      last->verdict);
	check(!memcmp(last->frame.data, host_mac(way_out, host).bytes, ETH_ALEN),
	      "the destination MAC is wrong");
	check(!memcmp(last->frame.data + ETH_ALEN, host_mac(way_out, HOST_GATEWAY).bytes, ETH_ALEN),
	      "the source MAC is wrong");
}

struct view check_tunnel(const struct view *outer, char backend)
{
	uint8_t inner_protocol = setup.ipv6 ? IPPROTO_IPV6 : IPPROTO_IPIP;
	size_t header_size = setup.mode == MODE_GUE ? UDP_SIZE + GUE_SIZE : 0;
	struct view inner;
	const char *problem;

	check_address(&outer->from.address,
		      host_address(plan.segment, HOST_GATEWAY, setup.backend_ipv6));
	check_address(&outer->to.address, backend_address(backend));
	check(outer->protocol == (header_size ? IPPROTO_UDP : inner_protocol),
	      "the outer protocol is %d", outer->protocol);
	check(!header_size || get32(outer->transport + UDP_SIZE) == (uint32_t)inner_protocol << 16,
	      "the GUE header is wrong");
	check(outer->ttl >= 32, "the outer TTL is %d", outer->ttl);
	problem = decode_ip(outer->transport + header_size, outer->transport_size - header_size,
			    &inner);
	check(!problem, "inside the tunnel, %s", problem);
	check(header_size + inner.size == outer->transport_size, "the tunnel carries spare bytes");
	check(outer->traffic_class == inner.traffic_class, "DSCP and ECN are %02x, not %02x",
	      outer->traffic_class, inner.traffic_class);
	return inner;
}

static void check_counted(enum fate fate, struct packet packet, char backend)
{
	struct bytes bytes = { 0 };

	check_fate(last, fate, DROP_none);
	check(last->backend[0] == backend, "%s, not %c", outcome_text(last), backend);
	build_ip(&packet, &bytes);
	check(last->bytes == bytes.size, "%d bytes are counted, not %zu", (int)last->bytes,
	      bytes.size);
}

static struct view check_untagged(void)
{
	struct view view = check_frame(&last->frame);

	check(view.ip == last->frame.data + ETHERNET_SIZE, "the frame still has its tag");
	return view;
}

/* UDP over IPv6 needs a checksum, and XDP can only derive it from that of a plain packet. */
static bool needs_kernel(const struct packet *packet)
{
	bool plain = packet->protocol != IPPROTO_ICMP && !packet->no_checksum &&
		     !packet->fragment.size && !(setup.ipv6 && packet->options);

	return plan.segment == SIDE ||
	       (way != WAY_TC && setup.mode == MODE_GUE && setup.backend_ipv6 && !plain);
}

void check_forwarded(enum segment arrival, struct packet expected, char backend)
{
	struct view view;

	check_counted(FORWARDED, expected, backend);
	if (needs_kernel(&expected))
		check(last->punted && last->events.sent_through_kernel == (way != WAY_TC),
		      "tc was left out");
	else
		check_link(arrival, plan.segment,
			   plan.remote ? HOST_ROUTER : HOST_BACKEND + backend - 'a');
	view = check_untagged();
	check(view.size <= segment_mtu(plan.segment), "%zu bytes exceed the MTU", view.size);
	if (mode_is_tunnel(setup.mode))
		view = check_tunnel(&view, backend);
	check_bytes(view.ip, view.size, expected);
}

char check_delivery(enum segment arrival, struct packet packet, char backend)
{
	receive(arrival, packet);
	backend = backend ?: last->backend[0];
	check_fate(last, FORWARDED, DROP_none);
	check_forwarded(arrival, at_backend(packet, backend), backend);
	return backend;
}

void check_returned(struct packet expected, char backend)
{
	struct view view;

	check_counted(RETURNED, expected, backend);
	check_link(plan.segment, FRONT, HOST_ROUTER);
	view = check_untagged();
	check_bytes(view.ip, view.size, expected);
}

void check_reply(char backend, struct packet seen_by_client)
{
	receive(plan.segment, from_backend(seen_by_client, backend));
	check_returned(seen_by_client, backend);
}

char check_handshake(uint32_t client)
{
	char backend = check_delivery(FRONT, tcp(client, SYN), 0);

	if (setup.mode == MODE_NAT)
		check_reply(backend, reversed(tcp(client, 0), SYN | ACK));
	check_delivery(FRONT, tcp(client, ACK), backend);
	return check_delivery(FRONT, tcp(client, PSH | ACK), backend);
}

void check_steady(uint32_t client)
{
	char backend = check_delivery(FRONT, udp(client), 0);

	if (setup.mode == MODE_NAT)
		check_reply(backend, reversed(udp(client), 0));
	check_delivery(FRONT, udp(client), backend);
	check_handshake(client);
}

/* An answer goes back the way that its cause came, with the same tag. */
struct view check_answer(enum segment arrival, struct packet packet, enum drop_reason reason)
{
	struct view view;

	check_fate(receive(arrival, packet), ANSWERED, reason);
	check_link(arrival, arrival, HOST_ROUTER);
	view = check_frame(&last->frame);
	check(view.ip == last->frame.data + ETHERNET_SIZE + (packet.tag ? TAG_SIZE : 0) &&
		      (!packet.tag || get16(view.ip - TAG_SIZE) == packet.tag),
	      "the tag is not the sender's");
	check_address(&view.to.address, packet.from.address);
	check(view.ttl >= 32, "the answer's TTL is %d", view.ttl);
	check(!view.is_fragment, "the answer is a fragment");
	return view;
}

void check_error(enum segment arrival, struct packet packet, enum drop_reason reason,
		 enum message message, uint32_t word)
{
	struct view view = check_answer(arrival, packet, reason);
	size_t quote_size = view.transport_size - ICMP_SIZE;
	struct packet expected = error_about(packet, message, view.from.address, quote_size);
	struct bytes bytes = { 0 };
	struct view wanted;

	check(quote_size >= ip_header_size(&packet.to.address) + packet.options + 8,
	      "a quote of %zu bytes does not name the flow", quote_size);
	check(view.size <= (setup.ipv6 ? 1280 : 576), "the error has %zu bytes", view.size);
	check(!address_equal(&view.from.address, &view.to.address), "the error is from its target");
	expected.word = word;
	build_ip(&expected, &bytes);
	decode_ip(bytes.data, bytes.size, &wanted);
	check(get16(view.transport) == get16(wanted.transport) && get32(view.transport + 4) == word,
	      "the error is type %d, code %d, word %u", view.transport[0], view.transport[1],
	      get32(view.transport + 4));
	check(view.transport_size == wanted.transport_size &&
		      !memcmp(view.transport, wanted.transport, view.transport_size),
	      "the quote is not the packet as it came");
}

/* A reset as RFC 9293, section 3.10.7.1, has it, or port unreachable. */
void check_rejection(struct packet packet, enum drop_reason reason)
{
	uint32_t length = packet.payload_size + !!(packet.flags & SYN) + !!(packet.flags & FIN);
	const uint8_t *header;
	struct view view;

	if (packet.protocol == IPPROTO_UDP) {
		check_error(FRONT, packet, reason, PORT_UNREACHABLE, 0);
		return;
	}
	view = check_answer(FRONT, packet, reason);
	header = view.transport;
	check_address(&view.from.address, packet.to.address);
	check(view.protocol == IPPROTO_TCP && view.transport_size == TCP_SIZE &&
		      view.from.port == packet.to.port && view.to.port == packet.from.port,
	      "the answer is no bare segment of this connection");
	if (packet.flags & ACK)
		check(header[13] == RST && get32(header + 4) == packet.acknowledgement,
		      "the reset does not take its number from the ACK");
	else
		check(header[13] == (RST | ACK) && get32(header + 8) == packet.sequence + length,
		      "the reset does not acknowledge the segment");
}
