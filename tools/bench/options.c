// SPDX-License-Identifier: MIT
#include "options.h"

#include <err.h>
#include <getopt.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "life.h"

enum { EXIT_USAGE = 2 };

static const struct {
	int letter;
	const char *name, *value, *help;
} flags[] = {
	{ 'a', "address", "ADDRESS", "of the service (192.0.2.10)" },
	{ 'p', "port", "N", "of the service (80)" },
	{ 'u', "udp", NULL, "send UDP, not TCP" },
	{ 'm', "mode", "MODE", "nat, dsr, ipip or gue (ipip)" },
	{ 'b', "first-backend", "ADDRESS", "the others follow it (203.0.113.1)" },
	{ 'B', "backends", "N", "in a pool (100)" },
	{ 'S', "services", "N", "at consecutive addresses, with a pool each; a power of two (1)" },
	{ '2', "two-cpus", NULL, "time the program while a second CPU runs it too" },
	{ 'c', "client-affinity", NULL, "require that a client keeps its backend" },
	{ 'n', "no-service", NULL, "require that the packets pass untouched" },
	{ 'v', "vlan", "N", "tag the packets" },
	{ 'f', "flows", "N", "open this many, a power of two (1024)" },
	{ 's', "flood", NULL, "time SYNs of new flows" },
	{ 'r', "replies", NULL, "time the replies of nat backends" },
	{ 'N', "snat", NULL, "the nat backends must see the balancer's address" },
	{ 'L', "life", "N", "time whole connections of this many packets" },
	{ 'e', "earlier", "N", "such connections, to fill the table first (2097152)" },
	{ 'i', "interface", "NAME", "on which the packets arrive" },
	{ 'g', "grow", "COMMAND", "adds the next 25 backends to the first program's pool" },
	{ 'R', "rounds", "N", "turns that each program takes (15)" },
	{ 'P', "packets", "N", "timed in a turn (500000)" },
	{ 'l', "label", "TEXT", "for the first column" },
};

static _Noreturn void usage(void)
{
	fputs("usage: xdpbench [OPTION]... NAME=PROG_ID...\n", stderr);
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		fprintf(stderr, "  --%-16s%-9s%s\n", flags[i].name, flags[i].value ?: "",
			flags[i].help);
	exit(EXIT_USAGE);
}

static uint32_t parse_number(const char *text, uint32_t least, uint32_t most)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (*end || number < least || number > most)
		errx(EXIT_USAGE, "'%s' is not a number from %u to %u", text, least, most);
	return number;
}

static struct ip_address parse_address(const char *text)
{
	struct ip_address address;

	if (!address_parse(text, &address))
		errx(EXIT_USAGE, "'%s' is not an address", text);
	return address;
}

static enum mode parse_mode(const char *text)
{
	static const char *const names[] = {
		[MODE_NAT] = "nat", [MODE_DSR] = "dsr", [MODE_IPIP] = "ipip", [MODE_GUE] = "gue"
	};

	for (size_t mode = 0; mode < ARRAY_SIZE(names); mode++)
		if (!strcmp(text, names[mode]))
			return mode;
	errx(EXIT_USAGE, "'%s' is not a mode", text);
}

static void apply_flag(struct options *options, int letter, const char *value)
{
	struct workload *workload = &options->workload;

	/* clang-format off */
	switch (letter) {
	case 'a': workload->address = parse_address(value); break;
	case 'p': workload->port = parse_number(value, 1, UINT16_MAX); break;
	case 'u': workload->udp = true; break;
	case 'm': workload->mode = parse_mode(value); break;
	case 'b': workload->first_backend = parse_address(value); break;
	case 'B': workload->pool_size = parse_number(value, 1, 4096); break;
	case 'S': workload->services = parse_number(value, 1, 1024); break;
	case '2': options->two_cpus = true; break;
	case 'c': workload->client_affinity = true; break;
	case 'n': workload->no_service = true; break;
	case 'v': workload->vlan = parse_number(value, 1, 4094); break;
	case 'f': workload->flows = parse_number(value, 1024, 64 << 20); break;
	case 's': workload->flood = true; break;
	case 'r': workload->replies = true; break;
	case 'N': workload->snat = true; break;
	case 'L': workload->life = parse_number(value, 1, MAX_LIFE); break;
	case 'e': workload->earlier = parse_number(value, 0, 128 << 20); break;
	case 'g': options->grow = value; break;
	case 'R': options->rounds = parse_number(value, 1, MAX_ROUNDS); break;
	case 'P': options->packets = parse_number(value, 100, 100000000); break;
	case 'l': options->label = value; break;
	/* clang-format on */
	case 'i':
		workload->ifindex = if_nametoindex(value);
		if (!workload->ifindex)
			err(EXIT_USAGE, "%s", value);
		break;
	default:
		usage();
	}
}

static void add_program(struct options *options, char *text)
{
	const char *name = strsep(&text, "=");

	if (!text)
		errx(EXIT_USAGE, "'%s' is not NAME=PROG_ID", name);
	if (options->program_count == MAX_PROGRAMS)
		errx(EXIT_USAGE, "more than %d programs", MAX_PROGRAMS);
	options->programs[options->program_count].name = name;
	options->programs[options->program_count++].id = parse_number(text, 1, UINT32_MAX);
}

static void check_workload(const struct workload *workload)
{
	if (workload->flows & (workload->flows - 1))
		errx(EXIT_USAGE, "--flows must be a power of two");
	if ((workload->services | address_number(&workload->address)) & (workload->services - 1))
		errx(EXIT_USAGE, "--services must be a power of two that divides --address");
	if (address_number(&workload->first_backend) + workload->services * workload->pool_size +
		    POOL_GROWTH >
	    UINT16_MAX)
		errx(EXIT_USAGE, "the backends' addresses must differ in the last 16 bits alone");
	if (workload->replies &&
	    (workload->mode != MODE_NAT || workload->flood || workload->flows > MAX_REPLY_FLOWS))
		errx(EXIT_USAGE, "--replies needs --mode nat, at most %d flows and no --flood",
		     MAX_REPLY_FLOWS);
}

static void check_life(const struct options *options)
{
	const struct workload *workload = &options->workload;
	const uint32_t life = workload->life;

	if (workload->udp ? life != (workload->mode == MODE_NAT ? 2 : 1)
			  : life < 8 || life & (life - 1))
		errx(EXIT_USAGE, "--life must be 8, 16, 32 or 64; with --udp 1, or 2 in nat");
	if (!address_is_ipv4(&workload->address) || !address_is_ipv4(&workload->first_backend) ||
	    workload->services > 1 || workload->vlan || workload->flood || workload->replies ||
	    workload->no_service || options->two_cpus)
		errx(EXIT_USAGE, "--life needs one IPv4 service, and none of --vlan, --flood, "
				 "--replies, --no-service and --two-cpus");
}

void options_parse(struct options *options, int argc, char **argv)
{
	struct option known[ARRAY_SIZE(flags) + 1] = { 0 };
	int letter;

	*options = (struct options){ .label = "", .rounds = 15, .packets = 500000 };
	options->workload = (struct workload){
		.address = parse_address("192.0.2.10"),
		.first_backend = parse_address("203.0.113.1"),
		.services = 1,
		.pool_size = 100,
		.port = 80,
		.mode = MODE_IPIP,
		.flows = 1024,
		.earlier = 2 << 20,
	};
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		known[i] =
			(struct option){ flags[i].name, !!flags[i].value, NULL, flags[i].letter };
	while ((letter = getopt_long(argc, argv, "", known, NULL)) != -1)
		apply_flag(options, letter, optarg);
	if (optind == argc)
		usage();
	while (optind < argc)
		add_program(options, argv[optind++]);
	if (options->two_cpus && options->program_count > 1)
		errx(EXIT_USAGE, "--two-cpus takes one program");
	check_workload(&options->workload);
	if (options->workload.life)
		check_life(options);
}
