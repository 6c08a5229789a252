// SPDX-License-Identifier: MIT
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "check.h"
#include "network.h"

enum { WAIT_MS = 20000 };

static struct {
	const char *name;
	uint32_t subnet;
	size_t mtu;
	int ifindex;
	int socket; /* on the far end */
} segments[SEGMENT_COUNT] = {
	[BACK] = { "back", .subnet = 0xcb007100, .mtu = 1500 },	    /* 203.0.113.0 */
	[FRONT] = { "front", .subnet = 0xc6336400, .mtu = 1500 },   /* 198.51.100.0 */
	[WIDE] = { "wide", .subnet = 0xcb007140, .mtu = 9000 },	    /* 203.0.113.64 */
	[NARROW] = { "narrow", .subnet = 0xcb007180, .mtu = 1280 }, /* 203.0.113.128 */
	[SIDE] = { "side", .subnet = 0xc6336440, .mtu = 1500 },	    /* 198.51.100.64 */
};

static struct ip_address numbered(uint32_t subnet4, uint16_t subnet6, uint32_t host, bool ipv6)
{
	if (!ipv6)
		return address_from_ipv4(htonl(subnet4 + host));
	return (struct ip_address){ { htonl(0x20010db8), htonl(subnet6 << 16), 0, htonl(host) } };
}

struct ip_address host_address(enum segment segment, int host, bool ipv6)
{
	return numbered(segments[segment].subnet, 1 + segment, host, ipv6);
}

struct ip_address remote_address(int host, bool ipv6)
{
	return numbered(0xcb0071c0, 0xb, host, ipv6); /* 203.0.113.192, 2001:db8:b:: */
}

struct ip_address service_address(int number, bool ipv6)
{
	return numbered(0xc0000200, 0xf, number, ipv6); /* 192.0.2.0, 2001:db8:f:: */
}

struct ip_address client_address(uint32_t number, bool ipv6)
{
	return numbered(0xc6120000, 0xc, number, ipv6); /* 198.18.0.0, 2001:db8:c:: */
}

struct mac host_mac(enum segment segment, int host)
{
	return (struct mac){ { 2, 0, 0, 0, segment, host } };
}

int segment_ifindex(enum segment segment)
{
	return segments[segment].ifindex;
}

size_t segment_mtu(enum segment segment)
{
	return segments[segment].mtu;
}

void network_command(const char *format, ...)
{
	char command[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	check(!system(command), "failed: %s", command);
}

static void describe_host(FILE *batch, enum segment segment, int host)
{
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		struct ip_address address = host_address(segment, host, ipv6);

		if (host == HOST_GATEWAY)
			fprintf(batch, "address add %s/%d", address_text(&address).text,
				ipv6 ? 64 : 26);
		else
			fprintf(batch, "neighbour add %s lladdr 2:0:0:0:%x:%x nud permanent",
				address_text(&address).text, segment, host);
		fprintf(batch, " dev %s\n", segments[segment].name);
	}
}

static void describe_segment(FILE *batch, enum segment segment)
{
	const char *name = segments[segment].name;
	size_t mtu = segments[segment].mtu;

	fprintf(batch,
		"link add %s address 2:0:0:0:%x:%x mtu %zu type veth peer name %s-far mtu %zu\n"
		"link set %s-far addrgenmode none\n"
		"link set %s-far up\n"
		"link set %s up\n",
		name, segment, HOST_GATEWAY, mtu, name, mtu, name, name, name);
	describe_host(batch, segment, HOST_GATEWAY);
	describe_host(batch, segment, HOST_ROUTER);
	for (int i = 0; i < BACKEND_COUNT; i++)
		describe_host(batch, segment, HOST_BACKEND + i);
}

static void create_links(void)
{
	FILE *batch = popen("ip -batch -", "w");

	check(batch, "cannot run ip: %m");
	fputs("link set lo up\n", batch);
	for (enum segment segment = 0; segment < SEGMENT_COUNT; segment++)
		describe_segment(batch, segment);
	fputs("route add 198.18.0.0/15 via 198.51.100.2\n"
	      "route add 2001:db8:c::/48 via 2001:db8:2::2\n"
	      "route add 203.0.113.192/26 via 203.0.113.2\n"
	      "route add 2001:db8:b::/48 via 2001:db8:1::2\n",
	      batch);
	check(!pclose(batch), "cannot make the links");
}

static void open_far_end(enum segment segment)
{
	struct sockaddr_ll address = { .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL) };
	char name[IF_NAMESIZE];
	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);

	snprintf(name, sizeof(name), "%s-far", segments[segment].name);
	address.sll_ifindex = if_nametoindex(name);
	check(fd >= 0 && !bind(fd, (struct sockaddr *)&address, sizeof(address)),
	      "cannot listen on %s: %m", name);
	segments[segment].socket = fd;
	segments[segment].ifindex = if_nametoindex(segments[segment].name);
}

void network_create(void)
{
	check(!unshare(CLONE_NEWNET | CLONE_NEWNS), "cannot make namespaces (are you root?): %m");
	check(!mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
		      !mount("sysfs", "/sys", "sysfs", 0, NULL) &&
		      !mount("bpf", "/sys/fs/bpf", "bpf", 0, NULL),
	      "cannot mount a BPF file system: %m");
	network_command("cd /proc/sys/net && echo 1 >ipv4/conf/all/forwarding && "
			"echo 1 >ipv4/conf/default/forwarding && "
			"echo 1 >ipv6/conf/all/forwarding && echo 0 >ipv6/conf/default/accept_dad");
	create_links();
	for (enum segment segment = 0; segment < SEGMENT_COUNT; segment++) {
		/* Or the link would take no redirects. */
		network_command("ethtool -K %s-far gro on", segments[segment].name);
		open_far_end(segment);
	}
}

void wire_clear(void)
{
	uint8_t stale;

	for (enum segment segment = 0; segment < SEGMENT_COUNT; segment++)
		while (recv(segments[segment].socket, &stale, 1, MSG_DONTWAIT) > 0)
			continue;
}

void wire_send(enum segment segment, const struct bytes *frame)
{
	check(send(segments[segment].socket, frame->data, frame->size, 0) > 0, "cannot send: %m");
}

void wire_receive(enum segment segment, struct bytes *frame)
{
	struct pollfd far_end = { .fd = segments[segment].socket, .events = POLLIN };

	/* The kernel's own chatter is all multicast. */
	do {
		check(poll(&far_end, 1, WAIT_MS) == 1, "nothing came out on %s",
		      segments[segment].name);
		frame->size = recv(far_end.fd, frame->data, sizeof(frame->data), 0);
	} while (frame->data[0] & 1);
}
