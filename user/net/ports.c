// SPDX-License-Identifier: MIT
#include "net/ports.h"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "net/host.h"
#include "net/netlink.h"

struct search {
	const struct ip_address *address;
	struct port_range ports;
	int lowest;
};

static bool receives_for(const struct nlmsghdr *message, const struct ip_address *address)
{
	const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(message);
	const struct nlattr *v6_only =
		attributes_of(message, sizeof(*socket)).of[INET_DIAG_SKV6ONLY];
	const struct ip_address bound =
		address_from_bytes(socket->idiag_family, socket->id.idiag_src);
	const struct ip_address any_ipv4 = address_from_ipv4(INADDR_ANY), any = {};

	if (address_equal(&bound, &any))
		return !address_is_ipv4(address) || !v6_only || !mnl_attr_get_u8(v6_only);
	if (address_equal(&bound, &any_ipv4))
		return address_is_ipv4(address);
	return address_equal(&bound, address);
}

static void consider_socket(const struct nlmsghdr *message, void *context)
{
	const struct inet_diag_msg *socket = mnl_nlmsg_get_payload(message);
	const int port = ntohs(socket->id.idiag_sport);
	struct search *search = context;

	if (port >= search->ports.first && port <= search->ports.last &&
	    (!search->lowest || port < search->lowest) && receives_for(message, search->address))
		search->lowest = port;
}

int ports_find_listener(const struct ip_address *address, int protocol, struct port_range ports,
			struct error *error)
{
	static const uint8_t families[] = { AF_INET, AF_INET6 };
	struct search search = { .address = address, .ports = ports };
	struct netlink netlink;
	struct request request;
	struct inet_diag_req_v2 *header =
		request_start(&request, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, sizeof(*header));
	int result = 0;

	header->sdiag_protocol = protocol;
	/* A UDP socket that is bound and not connected counts as closed. */
	header->idiag_states = 1 << (protocol == IPPROTO_TCP ? TCP_LISTEN : TCP_CLOSE);
	if (netlink_open(&netlink, NETLINK_SOCK_DIAG, error))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(families) && !result; i++) {
		header->sdiag_family = families[i];
		result = netlink_ask(&netlink, &request, consider_socket, &search);
	}
	netlink_close(&netlink);
	if (result)
		return fail(error,
			    "cannot list this host's sockets: %s; load the tcp_diag and "
			    "udp_diag modules",
			    netlink.refusal);
	return search.lowest;
}

int ports_ephemeral(struct port_range *ports, struct error *error)
{
	long range[2];

	if (host_sysctl(range, ARRAY_SIZE(range), "net/ipv4/ip_local_port_range"))
		return fail(error, "cannot read net.ipv4.ip_local_port_range: %m");
	*ports = (struct port_range){ range[0], range[1] };
	return 0;
}
