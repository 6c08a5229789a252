/* SPDX-License-Identifier: MIT */
/* What the operator asked for: services, their backends, and the settings of the gateway. */
#ifndef RINGLB_CONFIG_MODEL_H
#define RINGLB_CONFIG_MODEL_H

#include <limits.h>
#include <net/if.h>
#include <stddef.h>
#include <stdint.h>

#include "base/address.h"
#include "base/error.h"

enum {
	MAX_SERVICES = 1024,
	MAX_SERVICE_BACKENDS = 4096,
	MAX_BACKENDS = 16384,
	MAX_WEIGHT = 1000,
	MAX_VNODES = 65536,
	MAX_INTERFACES = 64,
	MAX_RESOLVERS = 8,
	MAX_SNAT_ADDRESSES = 32, /* of one service */
	HOST_SIZE = 256,
	MAX_ETCD_ENDPOINTS = 9,
	MAX_PREFIXES = 65536, /* allow and deny, over all services */
	MAX_SERVICE_PINS = 1024,
	MAX_PINS = 4096,
	MAX_CONFIG_BYTES = 16 << 20,
	MIN_FLOWS = 1024,
	DEFAULT_FLOWS = 1 << 20,
	MAX_FLOWS = 64 << 20,
	MAX_TIMEOUT_SECONDS = 48 * 3600,
};

enum protocol { PROTOCOL_TCP = IPPROTO_TCP, PROTOCOL_UDP = IPPROTO_UDP };
enum affinity { AFFINITY_FLOW, AFFINITY_CLIENT };
enum announce { ANNOUNCE_NONE, ANNOUNCE_ADDRESS, ANNOUNCE_ROUTE };
enum hook { HOOK_AUTO, HOOK_XDP, HOOK_TC };
enum check_type {
	CHECK_DEFAULT,
	CHECK_NONE,
	CHECK_TCP,
	CHECK_HTTP,
	CHECK_HTTPS,
	CHECK_UDP,
	CHECK_ICMP,
	CHECK_UDP_PORT,
};
enum on_down { ON_DOWN_KEEP, ON_DOWN_CUT };
enum when_all_down { ALL_DOWN_KEEP, ALL_DOWN_REJECT };

enum { CHECK_TEXT_SIZE = 256 };

struct status_range {
	uint16_t first, last;
};

/* How a service's backends are probed. config/check.h fills in what is left out. */
struct check {
	enum check_type type;
	uint16_t port;		    /* 0: the backend's */
	uint32_t interval, timeout; /* milliseconds */
	uint32_t rise, fall;
	bool real_path, verify;
	struct status_range status;
	char path[CHECK_TEXT_SIZE], host[CHECK_TEXT_SIZE], body[CHECK_TEXT_SIZE];
	char ca_file[CHECK_TEXT_SIZE], send[CHECK_TEXT_SIZE], expect[CHECK_TEXT_SIZE];
};

struct prefix {
	struct ip_address address;
	uint32_t length; /* in its own family: 0 to 32, or 0 to 128 */
};

struct prefix_list {
	struct prefix *items;
	size_t count;
};

struct address_list {
	struct ip_address *items;
	size_t count;
};

struct listen_address {
	struct ip_address address;
	uint32_t port;
};

struct interface_name {
	char text[IF_NAMESIZE];
};

struct interface_list {
	struct interface_name *items;
	size_t count;
};

struct resolver_list {
	struct listen_address *items;
	size_t count;
};

/* Only a config that discovery/expand.h has made is sure to have no `host` and no `discovered`. */
struct backend {
	char name[NAME_SIZE];
	char zone[NAME_SIZE];
	char origin[NAME_SIZE]; /* the entry whose DNS name gave this backend; else "" */
	struct ip_address address;
	char host[HOST_SIZE]; /* a DNS name in place of the address; else "" */
	bool discovered;      /* no backend, but the drain of an address that a name may give */
	uint16_t port;	      /* 0: the port that the client asked for */
	uint32_t weight;
	bool backup;
	bool drain;
	int64_t deadline; /* when a drain cuts what is left, in Unix milliseconds; 0: never */
};

struct client_range {
	struct ip_address first, last;
};

enum { WHOLE_LOAD = 1000000 };

/* What users call a pin: where the new flows of these clients go, whatever the ring says. */
struct client_pin {
	struct client_range clients;
	char backend[NAME_SIZE]; /* "" with a spread */
	uint32_t spread;	 /* over how many backends; 0 with a backend */
	uint32_t rebalanced;	 /* its part of WHOLE_LOAD if `rebalance` made it; else 0 */
};

/* In seconds. */
struct timeouts {
	uint32_t tcp;		/* an idle connection counts as open: 15 min */
	uint32_t udp;		/* an idle flow is kept: 2 min */
	uint32_t handshake;	/* a half-open connection counts as open: 30 s */
	uint32_t closing;	/* silence after the client's FIN, with direct return: 10 s */
	uint32_t closed_memory; /* a closed connection's record is honoured: 2 min */
	uint32_t idle_memory;	/* an idle connection's record is honoured: 2 h 4 min */
};

struct service {
	char name[NAME_SIZE];
	struct ip_address address;
	struct port_range ports; /* `any` is 1 to 65535 */
	enum protocol protocol;
	enum mode mode;
	enum affinity affinity;
	uint32_t affinity_timeout; /* seconds */
	struct timeouts timeouts;  /* each 0 for the gateway's */
	uint32_t vnodes;
	uint32_t balance; /* the bound in thousandths, 1050 by default; 0: off */
	enum snat snat;
	struct address_list snat_addresses; /* none: this host's address toward the backend */
	bool proxy_protocol;
	bool stateless;
	uint16_t gue_port;
	bool second_chance;
	enum announce announce;
	bool withdraw_when_all_down;
	struct check check;
	enum on_down on_down;
	enum when_all_down when_all_down;
	uint32_t slow_start; /* seconds */
	struct prefix_list allow, deny;
	bool force; /* may take ports that this host uses itself */
	struct backend *backends;
	size_t backend_count;
	struct client_pin *pins;
	size_t pin_count;
};

struct url {
	char text[256];
};

struct fleet_settings {
	struct {
		struct url *items;
		size_t count;
	} etcd; /* none: this balancer is on its own */
	char name[NAME_SIZE];
	char ca_file[PATH_MAX], cert_file[PATH_MAX], key_file[PATH_MAX];
};

struct config {
	struct interface_list interfaces;
	enum hook hook;
	uint32_t flows; /* the capacity of the flow table */
	struct timeouts timeouts;
	struct listen_address metrics; /* port 0: off */
	struct resolver_list resolvers;
	struct fleet_settings fleet;
	char group[NAME_SIZE]; /* may use the control socket besides root; "": none */
	char hash_key_file[PATH_MAX];
	uint64_t hash_key; /* a digest of that file; 0 without one */
	struct service *services;
	size_t service_count;
	size_t sharers; /* owners besides the first */
};

/* No services, and every setting at its default. */
struct config *config_new(void);
struct config *config_copy(const struct config *config);
/* In place of a copy, when neither will be edited. Each owner frees it. */
struct config *config_share(const struct config *config);
/* A copy without the services. */
struct config *config_copy_gateway(const struct config *config);
void config_free(struct config *config);
/* Frees what a service owns, and zeroes it. */
void service_clear(struct service *service);

/*
 * To edit: copy the config, add, remove and settings_set() at will, then config_settle().
 * Adding or removing moves the array, so earlier pointers into it are stale.
 */
struct service *config_add_service(struct config *config); /* with default settings */
struct service *config_add_service_copy(struct config *config, const struct service *service);
/* ADDRESS:PORTS[/PROTOCOL]: sets the service's address, its ports and, if given, its protocol. */
int service_set_endpoint(const char *text, struct service *service, struct error *error);
void config_remove_service(struct config *config, struct service *service);
struct backend *service_add_backend(struct service *service); /* with default settings */
void service_remove_backend(struct service *service, struct backend *backend);

/* NULL, and an error with the nearest name, when there is none. */
struct service *config_find_service(const struct config *config, const char *name,
				    struct error *error);
/* By name, else by ADDRESS or ADDRESS:PORT. NULL and an error for none, and for several. */
struct backend *service_find_backend(const struct service *service, const char *text,
				     struct error *error);
/* Whether service_find_backend() has at least one candidate. */
bool service_has_backend(const struct service *service, const char *text);
/* The port that a backend listens on; 0 when that is whichever of a range the client chose. */
uint16_t backend_port(const struct service *service, const struct backend *backend);
bool service_has_timeouts(const struct service *service);
/* Its own over the gateway's. `service` may be NULL. */
struct timeouts service_timeouts(const struct config *config, const struct service *service);

#endif
