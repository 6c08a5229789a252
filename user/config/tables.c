// SPDX-License-Identifier: MIT
/* Every setting. A new one needs a field in model.h, a row here and a row in the manual. */
#include "config/client_pins.h"
#include "config/hosts.h"
#include "config/settings.h"
#include "config/values.h"

#define TIMEOUT(text)                                                                              \
	.fallback = (text), .least = 1, .most = MAX_TIMEOUT_SECONDS, .argument = "TIME"
#define PORT .least = 1, .most = UINT16_MAX, .argument = "PORT"
#define PREFIXES .most = MAX_PREFIXES, .argument = "PREFIX,..."

static const char *const protocols[] = { [PROTOCOL_TCP] = "tcp", [PROTOCOL_UDP] = "udp" };
static const char *const modes[] = {
	[MODE_NAT] = "nat",
	[MODE_DSR] = "dsr",
	[MODE_IPIP] = "ipip",
	[MODE_GUE] = "gue",
};
static const char *const hooks[] = { [HOOK_AUTO] = "auto", [HOOK_XDP] = "xdp", [HOOK_TC] = "tc" };
static const char *const affinities[] = { [AFFINITY_FLOW] = "flow", [AFFINITY_CLIENT] = "client" };
static const char *const snats[] = {
	[SNAT_NONE] = "none",
	[SNAT_HAIRPIN] = "hairpin",
	[SNAT_ALL] = "all",
};
static const char *const announcements[] = {
	[ANNOUNCE_NONE] = "none",
	[ANNOUNCE_ADDRESS] = "address",
	[ANNOUNCE_ROUTE] = "route",
};
static const char *const checks[] = {
	[CHECK_NONE] = "none",	       [CHECK_TCP] = "tcp", [CHECK_HTTP] = "http",
	[CHECK_HTTPS] = "https",       [CHECK_UDP] = "udp", [CHECK_ICMP] = "icmp",
	[CHECK_UDP_PORT] = "udp-port",
};
static const char *const on_downs[] = { [ON_DOWN_KEEP] = "keep", [ON_DOWN_CUT] = "cut" };
static const char *const when_all_downs[] = {
	[ALL_DOWN_KEEP] = "keep", [ALL_DOWN_REJECT] = "reject"
};

#define PERIOD(text) .fallback = (text), .least = 50, .most = 3600 * 1000, .argument = "TIME"
#define STREAK(text) .fallback = (text), .least = 1, .most = 100, .argument = "N"
/* The same rows under two sets of keys: --check-port as a flag, `port` under `check` in a file. */
/* clang-format off */
#define CHECK_ROWS(type_key, prefix)                                                               \
	{ SETTING(service, check.type, type_key, choice), WORDS(checks), .argument = "TYPE",       \
	  .help = "tcp, http, https, udp, udp-port, icmp or none (default tcp or udp-port)" },     \
	{ SETTING(service, check.port, prefix "port", number), PORT,                               \
	  .help = "the port to probe, if not the backend's" },                                     \
	{ SETTING(service, check.interval, prefix "interval", period), PERIOD("1s"),               \
	  .help = "the time from one probe to the next" },                                         \
	{ SETTING(service, check.timeout, prefix "timeout", period), PERIOD("750ms"),              \
	  .help = "how long a probe waits for its answer" },                                       \
	{ SETTING(service, check.rise, prefix "rise", number), STREAK("2"),                        \
	  .help = "passes in a row that bring a backend back" },                                   \
	{ SETTING(service, check.fall, prefix "fall", number), STREAK("3"),                        \
	  .help = "failures in a row that take a backend down" },                                  \
	{ SETTING(service, check.real_path, prefix "real-path", switch), .fallback = "true",       \
	  .help = "dsr, ipip, gue: also probe the service address, unless false" },                \
	{ SETTING(service, check.path, prefix "path", path), .argument = "PATH",                   \
	  .help = "http, https: what to get (default /)" },                                        \
	{ SETTING(service, check.host, prefix "host", name), .argument = "NAME",                   \
	  .help = "http, https: the Host header, and the name for TLS" },                          \
	{ SETTING(service, check.status, prefix "status", statuses), .argument = "CODES",          \
	  .help = "http, https: the status that passes (default 200-399)" },                       \
	{ SETTING(service, check.body, prefix "body", path), .argument = "TEXT",                   \
	  .help = "http, https: text that the body must hold" },                                   \
	{ SETTING(service, check.ca_file, prefix "ca-file", path), .argument = "FILE",             \
	  .help = "https: the authorities to trust, if not the system's" },                        \
	{ SETTING(service, check.verify, prefix "verify", switch), .fallback = "true",             \
	  .help = "https: verify the certificate, unless false" },                                 \
	{ SETTING(service, check.send, prefix "send", path), .argument = "TEXT",                   \
	  .help = "udp: the datagram to send; \\xNN stands for any byte" },                        \
	{ SETTING(service, check.expect, prefix "expect", path), .argument = "TEXT",               \
	  .help = "udp: text that the answer must hold" }
/* clang-format on */

static const struct setting check[] = { CHECK_ROWS("type", "") };

static const struct setting gateway[] = {
	{ SETTING(config, interfaces, "interfaces", interface_list), .most = MAX_INTERFACES,
	  .argument = "IF,...", .help = "the interfaces to attach to" },
	{ SETTING(config, hook, "hook", choice), WORDS(hooks), .fallback = "auto",
	  .omits_default = true, .argument = "auto|xdp|tc",
	  .help = "where packets are taken; auto is XDP where it works" },
	{ SETTING(config, flows, "flows", quantity), .fallback = "1m", .least = MIN_FLOWS,
	  .most = MAX_FLOWS, .argument = "N", .help = "the capacity of the flow table" },
	{ SETTING(config, metrics, "metrics", endpoint), .argument = "ADDRESS:PORT",
	  .help = "where to serve /metrics for Prometheus" },
	{ SETTING(config, group, "group", name), .argument = "GROUP",
	  .help = "the group that may use the control socket, besides root" },
	{ SETTING(config, resolvers, "resolvers", resolver_list), .most = MAX_RESOLVERS,
	  .argument = "ADDRESS[:PORT],...",
	  .help = "the DNS servers to ask about backends; by default those of /etc/resolv.conf" },
	{ SETTING(config, hash_key_file, "hash-key-file", path), .argument = "FILE",
	  .help = "a secret that keys the placement of flows" },
};

/* A row for each use: the gateway's key with its default, a service's key, and a service's flag. */
/* clang-format off */
#define TIMEOUT_ROWS(ROW)                                                                          \
	ROW(tcp, "tcp", "15m", "how long an idle connection counts as open"),                      \
	ROW(udp, "udp", "2m", "how long an idle UDP flow is kept"),                                \
	ROW(handshake, "handshake", "30s", "how long a half-open connection counts as open"),      \
	ROW(closing, "closing", "10s",                                                             \
	    "the silence after a client's FIN that closes a direct-return connection"),            \
	ROW(closed_memory, "closed-memory", "2m",                                                  \
	    "how long a closed connection keeps its backend"),                                     \
	ROW(idle_memory, "idle-memory", "2h4m", "how long an idle connection keeps its backend")
#define GATEWAY_TIMEOUT(field, name, usual, text)                                                  \
	{ SETTING(timeouts, field, name, duration), TIMEOUT(usual), .help = (text) }
#define SERVICE_TIMEOUT(field, name, usual, text) GATEWAY_TIMEOUT(field, name, NULL, text)
#define TIMEOUT_FLAG(field, name, usual, text)                                                     \
	{ SETTING(service, timeouts.field, "timeouts-" name, duration), TIMEOUT(NULL),             \
	  .help = (text) }
/* clang-format on */

static const struct setting timeouts[] = { TIMEOUT_ROWS(GATEWAY_TIMEOUT) };
static const struct setting own_timeouts[] = { TIMEOUT_ROWS(SERVICE_TIMEOUT) };

static const struct setting fleet[] = {
	{ SETTING(fleet_settings, etcd, "etcd", url_list), .most = MAX_ETCD_ENDPOINTS,
	  .argument = "URL,...", .help = "the client URLs of one etcd cluster" },
	{ SETTING(fleet_settings, name, "name", name), .fallback = "default", .argument = "NAME",
	  .help = "tells fleets that share an etcd apart" },
	{ SETTING(fleet_settings, ca_file, "ca-file", absolute_path), .argument = "FILE",
	  .help = "the only authorities to trust for etcd's certificate" },
	{ SETTING(fleet_settings, cert_file, "cert-file", absolute_path), .argument = "FILE",
	  .help = "the client certificate to show to etcd" },
	{ SETTING(fleet_settings, key_file, "key-file", absolute_path), .argument = "FILE",
	  .help = "its private key" },
};

static const struct setting service[] = {
	{ SETTING(service, name, "name", name), .required = true, .argument = "NAME",
	  .help = "what commands and metrics call the service" },
	{ SETTING(service, address, "address", address), .required = true, .argument = "ADDRESS",
	  .help = "the address that clients connect to" },
	{ SETTING(service, ports, "port", ports), .required = true, .argument = "PORTS",
	  .help = "a port, a range such as 8000-8099, or any" },
	{ SETTING(service, protocol, "protocol", choice), WORDS(protocols), .fallback = "tcp",
	  .argument = "tcp|udp", .help = "the transport protocol" },
	{ SETTING(service, mode, "mode", choice), WORDS(modes), .fallback = "nat",
	  .argument = "nat|dsr|ipip|gue", .help = "how packets reach the backends" },
	{ SETTING(service, snat, "snat", choice), WORDS(snats), .fallback = "hairpin",
	  .omits_default = true, .argument = "hairpin|all|none",
	  .help = "nat: which connections get this host's address as their source" },
	{ SETTING(service, snat_addresses, "snat-addresses", address_list),
	  .most = MAX_SNAT_ADDRESSES, .argument = "ADDRESS,...",
	  .help = "nat: those sources, if not this host's address toward the backend" },
	{ SETTING(service, proxy_protocol, "proxy-protocol", switch), .fallback = "false",
	  .omits_default = true,
	  .help = "nat: tell TCP backends the client's address in a PROXY v2 header" },
	{ SETTING(service, affinity, "affinity", choice), WORDS(affinities), .fallback = "flow",
	  .argument = "flow|client", .help = "what stays on one backend" },
	{ SETTING(service, affinity_timeout, "affinity-timeout", duration), TIMEOUT("15m"),
	  .help = "how long a silent client keeps its backend" },
	TIMEOUT_ROWS(TIMEOUT_FLAG),
	{ SETTING(service, vnodes, "vnodes", quantity), .fallback = "16384", .least = 1,
	  .most = MAX_VNODES, .argument = "N", .help = "points on the ring per unit of weight" },
	{ SETTING(service, balance, "balance", bound), .fallback = "1.05", .least = 1000,
	  .most = 100 * 1000, .argument = "FACTOR|off",
	  .help = "the most that a backend gets, relative to its share" },
	{ SETTING(service, stateless, "stateless", switch), .fallback = "false",
	  .help = "record flows only where the ring has changed; not for nat" },
	{ SETTING(service, gue_port, "gue-port", number), PORT, .fallback = "6080",
	  .help = "the backends' UDP port for mode gue" },
	{ SETTING(service, second_chance, "second-chance", switch), .fallback = "false",
	  .help = "name a second backend for connections that began elsewhere; for gue" },
	{ SETTING(service, announce, "announce", choice), WORDS(announcements), .fallback = "none",
	  .argument = "none|address|route",
	  .help = "put the address on an interface, or keep a route for BIRD to export" },
	{ SETTING(service, withdraw_when_all_down, "withdraw-when-all-down", switch),
	  .fallback = "false", .help = "attract no traffic while every backend fails its check" },
	CHECK_ROWS("check", "check-"),
	{ SETTING(service, on_down, "on-down", choice), WORDS(on_downs), .fallback = "keep",
	  .argument = "keep|cut", .help = "what becomes of a down backend's connections" },
	{ SETTING(service, when_all_down, "when-all-down", choice), WORDS(when_all_downs),
	  .fallback = "keep", .argument = "keep|reject",
	  .help = "with no backend up: use them all, or refuse" },
	{ SETTING(service, slow_start, "slow-start", duration), .fallback = "0s", .most = 3600,
	  .argument = "TIME", .help = "how long a joining backend takes to reach its share" },
	{ SETTING(service, allow, "allow", prefix_list), PREFIXES,
	  .help = "admit only these clients" },
	{ SETTING(service, deny, "deny", prefix_list), PREFIXES, .help = "drop these clients" },
	{ SETTING(service, force, "force", switch), .fallback = "false",
	  .help = "take ports that this host uses itself" },
};

static const struct setting backend[] = {
	{ SETTING(backend, name, "name", name), .argument = "NAME",
	  .help = "places the backend on the ring; by default its address" },
	{ .key = "address",
	  .type = &backend_address_type,
	  .offset = offsetof(struct backend, address),
	  .size = sizeof(struct ip_address) + HOST_SIZE,
	  .required = true,
	  .argument = "ADDRESS",
	  .help = "the backend's own address, or a DNS name for several" },
	{ SETTING(backend, port, "port", number), PORT,
	  .help = "for nat, a port other than the service's" },
	{ SETTING(backend, weight, "weight", number), .fallback = "1", .most = MAX_WEIGHT,
	  .argument = "N", .help = "its share of new flows, from 0 to 1000" },
	{ SETTING(backend, zone, "zone", name), .argument = "ZONE",
	  .help = "a label for where it stands, such as its rack" },
	{ SETTING(backend, backup, "backup", switch), .fallback = "false",
	  .help = "use it only while no other backend is up" },
	{ SETTING(backend, drain, "drain", switch), .fallback = "false",
	  .help = "give it no new flows" },
	{ SETTING(backend, deadline, "deadline", time), .argument = "DATE",
	  .help = "when a drain cuts the flows that are left" },
	{ SETTING(backend, discovered, "discovered", switch),
	  .help = "it only drains this address, whenever a DNS name gives it" },
};

static const struct setting pin[] = {
	{ SETTING(client_pin, clients, "clients", client_range), .required = true,
	  .argument = "CLIENTS", .help = "an address, a prefix, or FIRST-LAST" },
	{ SETTING(client_pin, backend, "backend", name), .argument = "BACKEND",
	  .help = "where their new flows go" },
	{ SETTING(client_pin, rebalanced, "rebalanced", number), .least = 1, .most = WHOLE_LOAD,
	  .argument = "N", .help = "marks a pin that `rebalance` may move and drop" },
	{ SETTING(client_pin, spread, "spread", number), .least = 2, .most = MAX_SPREAD,
	  .argument = "R",
	  .help = "in place of a backend: the owner and its successors, R in all" },
};

const struct setting_table gateway_settings = { gateway, ARRAY_SIZE(gateway) };
const struct setting_table timeout_settings = { timeouts, ARRAY_SIZE(timeouts) };
const struct setting_table fleet_settings = { fleet, ARRAY_SIZE(fleet) };
const struct setting_table service_settings = { service, ARRAY_SIZE(service) };
const struct setting_table service_timeout_settings = { own_timeouts, ARRAY_SIZE(own_timeouts) };
const struct setting_table check_settings = { check, ARRAY_SIZE(check) };
const struct setting_table backend_settings = { backend, ARRAY_SIZE(backend) };
const struct setting_table client_pin_settings = { pin, ARRAY_SIZE(pin) };
const struct setting_table client_pin_flags = { &pin[ARRAY_SIZE(pin) - 1], 1 };

const char *protocol_name(enum protocol protocol)
{
	return protocols[protocol];
}

const char *mode_name(enum mode mode)
{
	return modes[mode];
}

const char *affinity_name(enum affinity affinity)
{
	return affinities[affinity];
}

const char *hook_name(enum hook hook)
{
	return hooks[hook];
}
