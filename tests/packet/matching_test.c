// SPDX-License-Identifier: MIT
/* Which packets belong to a service, and that all others reach the kernel untouched. */
#include <net/ethernet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi/service_table.h"
#include "scenario.h"

struct listener {
	const char *name;
	int address;
	const char *ports;
	const char *protocol;
};

/* Stateless where it can be, so that the fast path finds the service as well as the slow path. */
static void write_listener(FILE *out, const struct listener *listener)
{
	struct ip_address address = service_address(listener->address, setup.ipv6);
	struct ip_address backend = host_address(BACK, HOST_BACKEND, setup.ipv6);

	fprintf(out,
		"- {name: %s, address: '%s', port: %s, protocol: %s, mode: %s, check: none, "
		"vnodes: 16, backends: [{name: a, address: '%s'}]}\n",
		listener->name, address_text(&address).text, listener->ports, listener->protocol,
		setup.mode == MODE_NAT ? "nat" : "dsr, stateless: true",
		address_text(&backend).text);
}

static void start_listeners(const struct listener *listeners, size_t count)
{
	static char *text;
	size_t size;
	FILE *out;

	free(text);
	out = open_memstream(&text, &size);
	for (size_t i = 0; i < count; i++)
		write_listener(out, &listeners[i]);
	fclose(out);
	start(NULL, .more = text);
}

static void expect_service(const char *name, struct packet packet, int address, uint16_t port)
{
	packet.to = (struct endpoint){ service_address(address, setup.ipv6), port };
	if (!name) {
		expect_pass(FRONT, packet);
		return;
	}
	expect_at('a', packet);
	check(!strcmp(last->service, name), "port %d went to %s, not %s", port, last->service,
	      name);
	if (setup.mode == MODE_NAT)
		expect_reply('a', reversed(packet, SYN | ACK));
}

SCENARIO(the_narrowest_range_of_ports_wins, NAT | DSR)
{
	static const struct listener listeners[] = {
		{ "outer", 1, "8000-8999", "tcp" }, { "single", 1, "8150", "tcp" },
		{ "inner", 1, "8100-8199", "tcp" }, { "dns", 1, "53", "udp" },
		{ "low", 2, "1-9", "tcp" },	    { "any", 2, "any", "tcp" },
		{ "lowest", 2, "1-2", "tcp" },	    { "web", 2, "80", "tcp" },
	};
	static const struct {
		int address;
		uint16_t port;
		const char *over_tcp, *over_udp;
	} cases[] = {
		{ 1, 7999, NULL, NULL },    { 1, 8000, "outer", NULL }, { 1, 8099, "outer", NULL },
		{ 1, 8100, "inner", NULL }, { 1, 8149, "inner", NULL }, { 1, 8150, "single", NULL },
		{ 1, 8151, "inner", NULL }, { 1, 8199, "inner", NULL }, { 1, 8200, "outer", NULL },
		{ 1, 8999, "outer", NULL }, { 1, 9000, NULL, NULL },	{ 1, 53, NULL, "dns" },
		{ 1, 53 << 8, NULL, NULL }, { 2, 0, NULL, NULL },	{ 2, 1, "lowest", NULL },
		{ 2, 3, "low", NULL },	    { 2, 10, "any", NULL },	{ 2, 80, "web", NULL },
		{ 2, 8150, "any", NULL },   { 2, 65535, "any", NULL },	{ 3, 80, NULL, NULL },
	};

	start_listeners(listeners, ARRAY_SIZE(listeners));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		expect_service(cases[i].over_tcp, tcp(i, SYN), cases[i].address, cases[i].port);
		expect_service(cases[i].over_udp, udp(i), cases[i].address, cases[i].port);
	}
}

SCENARIO(each_of_many_services_gets_its_own, DSR)
{
	enum { ADDRESSES = 12, PORTS = 4, COUNT = ADDRESSES * PORTS };
	static const char *const ports[PORTS] = { "1", "2", "3", "4" };
	struct listener listeners[COUNT];
	char names[COUNT][8];

	for (int i = 0; i < COUNT; i++) {
		snprintf(names[i], sizeof(names[i]), "s%d", i);
		listeners[i] =
			(struct listener){ names[i], 1 + i / PORTS, ports[i % PORTS], "udp" };
	}
	start_listeners(listeners, COUNT);
	for (int i = 0; i < COUNT; i++) {
		expect_service(names[i], udp(1), 1 + i / PORTS, 1 + i % PORTS);
		expect_service(NULL, udp(1), 1 + i / PORTS, 1 + PORTS + i);
	}
}

static uint32_t shortcut_of(struct endpoint to)
{
	return service_table_port_hash(
		&to.address, service_table_endpoint(htons(to.port), IPPROTO_TCP, setup.ipv6),
		setup.ipv6);
}

/* Stateless, since then no record would show up the mistake. */
SCENARIO(a_shortcut_serves_only_its_own_address_and_port, DSR)
{
	const struct packet ours = tcp(1, ACK);
	struct packet by_port = ours, by_address = ours;
	uint32_t number = 0;

	start("a", .settings = "stateless: true");
	do
		by_port.to.port++;
	while (shortcut_of(by_port.to) != shortcut_of(ours.to));
	assert_int_not_equal(by_port.to.port, ours.to.port);
	do
		by_address.to.address = client_address(number++, setup.ipv6);
	while (shortcut_of(by_address.to) != shortcut_of(ours.to));
	expect_at('a', ours);
	expect_pass(FRONT, by_port);
	expect_pass(FRONT, by_address);
}

SCENARIO(traffic_for_no_service_is_untouched, ALL)
{
	struct packet packets[] = { tcp(1, SYN), tcp(1, ACK), udp(1), ping(1), udp(1) };
	struct ip_address others[] = { service_address(2, setup.ipv6),
				       host_address(FRONT, HOST_GATEWAY, setup.ipv6),
				       host_address(BACK, HOST_BACKEND, setup.ipv6) };
	struct packet sctp = udp(1), other_port = tcp(1, SYN);

	start("a");
	packets[4].ttl = 1;
	for (size_t i = 0; i < ARRAY_SIZE(packets); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(others); j++) {
			packets[i].to.address = others[j];
			expect_pass(FRONT, packets[i]);
		}
	}
	sctp.protocol = IPPROTO_SCTP;
	expect_pass(FRONT, sctp);
	other_port.to.port++;
	expect_pass(FRONT, other_port);
}

SCENARIO(frames_for_other_hosts_are_untouched, NAT | DSR)
{
	static const struct mac others[] = {
		{ { 2, 0, 0, 0, FRONT, 9 } },
		{ { 6, 0, 0, 0, FRONT, HOST_GATEWAY } },
		{ { 1, 0, 0x5e, 0, 0, 1 } },
		{ { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff } },
		{ { 0 } },
	};

	start("a");
	make_steady(1);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		struct bytes frame = frame_on(FRONT, tcp(1, ACK));

		memcpy(frame.data, &others[i], ETH_ALEN);
		HERE(check_fate(gateway_receive(FRONT, &frame), PASSED, DROP_none));
	}
}

SCENARIO(other_ethertypes_are_untouched, DSR)
{
	static const uint16_t types[] = { ETHERTYPE_ARP, 0x8847, 0x88cc, 46 };

	start("a");
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct bytes frame = frame_on(FRONT, tcp(1, SYN));

		put16(frame.data + ETHERNET_SIZE - 2, types[i]);
		HERE(check_fate(gateway_receive(FRONT, &frame), PASSED, DROP_none));
	}
}

/* Addresses are kept in their mapped form, which must not be a way into an IPv4 service. */
SCENARIO(a_mapped_address_in_ipv6_is_no_ipv4_service, IPV4(NAT | DSR))
{
	struct packet packet = udp(1);
	struct ip_address mapped = packet.to.address;
	struct bytes frame;

	start("a");
	packet.from.address = client_address(1, true);
	packet.to.address = service_address(1, true);
	frame = frame_on(FRONT, packet);
	memcpy(frame.data + ETHERNET_SIZE + 24, &mapped, sizeof(mapped));
	HERE(check_fate(gateway_receive(FRONT, &frame), PASSED, DROP_none));
}

static const char *filter(const char *ipv4, const char *ipv6)
{
	return setup.ipv6 ? ipv6 : ipv4;
}

static void expect_admitted(uint32_t client, bool admitted)
{
	struct packet packets[] = { tcp(client, SYN), udp(client) };

	for (size_t i = 0; i < ARRAY_SIZE(packets); i++) {
		if (admitted)
			expect_at('a', packets[i]);
		else
			expect_drop(FRONT, packets[i], denied);
	}
}

SCENARIO(the_longest_prefix_decides_and_deny_wins_a_tie, TRACKING)
{
	static const struct {
		uint32_t client;
		bool admitted;
	} cases[] = { { 0x001, true }, { 0x00f, true },	 { 0x010, false },
		      { 0x011, true }, { 0x01f, false }, { 0x020, true },
		      { 0x0ff, true }, { 0x100, false }, { 0x200, false } };

	start("a", .settings = filter("allow: [198.18.0.0/24, 198.18.0.17, 198.18.2.0/24],"
				      "deny: [198.18.0.16/28, 198.18.2.0/24]",
				      "allow: ['2001:db8:c::/120', '2001:db8:c::11',"
				      " '2001:db8:c::200/120'],"
				      "deny: ['2001:db8:c::10/124', '2001:db8:c::200/120']"));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_admitted(cases[i].client, cases[i].admitted);
}

SCENARIO(deny_spares_open_flows_and_can_be_lifted, TRACKING)
{
	start("a");
	establish(1);
	plan.settings = filter("deny: [198.18.0.0/24]", "deny: ['2001:db8:c::/120']");
	change("a");
	expect_at('a', tcp(1, ACK));
	expect_admitted(2, false);
	expect_drop(FRONT, tcp(2, ACK), denied);
	expect_admitted(0x100, true);
	plan.settings = NULL;
	change("a");
	expect_admitted(2, true);
}

SCENARIO(a_denied_client_cannot_connect_again_on_its_old_port, TRACKING)
{
	start("a");
	establish(1);
	expect_at('a', tcp(1, RST));
	plan.settings = filter("deny: [0.0.0.0/0]", "deny: ['::/0']");
	change("a");
	expect_admitted(1, false);
}

SCENARIO(a_stateless_service_filters_too, ANY_DIRECT)
{
	start("a", .settings = filter("stateless: true, allow: [198.18.0.1]",
				      "stateless: true, allow: ['2001:db8:c::1']"));
	expect_admitted(1, true);
	expect_admitted(2, false);
	expect_drop(FRONT, tcp(2, ACK), denied);
}

static void expect_kept_out(void)
{
	const struct packet packets[] = { tcp(2, SYN), tcp(2, ACK), udp(2) };

	for (size_t i = 0; i < ARRAY_SIZE(packets); i++)
		assert_int_equal(steer(packets[i]), 0);
}

SCENARIO(a_removed_service_goes_on_denying, TRACKING)
{
	const char *const settings[] = {
		filter("deny: [198.18.0.2]", "deny: ['2001:db8:c::2']"),
		filter("allow: [198.18.0.1]", "allow: ['2001:db8:c::1']"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		start("a", .settings = settings[i]);
		establish(1);
		change(NULL);
		for (int step = 0; step < 4; step++) {
			expect_kept_out();
			expect_at('a', tcp(1, ACK));
			if (step % 2)
				gateway_wait(HANDSHAKE_TIMEOUT / 2);
			else
				gateway_restart(plan_text());
		}
		assert_int_equal(open_flows('a'), 1);
	}
}
