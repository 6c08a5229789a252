// SPDX-License-Identifier: MIT
/* traffic: the lab's server, clients and flooder. `usage` below is its manual. */
#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "traffic.h"

static const char usage[] =
	"usage: traffic serve NAME PORT [--count PORTS]\n"
	"       traffic ask|hold|churn|upload|download|flood ADDRESS PORT [OPTION]...\n"
	"\n"
	"serve     answers on TCP and UDP in both families; prints 'ready' when it listens\n"
	"ask       opens flows and prints 'BACKEND SERVER CLIENT' or 'failed: CAUSE' for each\n"
	"            --udp  --count N  --size DATAGRAM_BYTES\n"
	"hold      opens flows as ask does, and talks on all of them again and again. Prints a "
	"line\n"
	"          of JSON once they are open, after SIGUSR1, and when SIGTERM ends it\n"
	"            --quiet (talk only for those lines)  --interval MS  --list (name each flow)\n"
	"churn     asks on new flows again and again, until SIGTERM; then prints a line of JSON\n"
	"            --count N (at a time)  --interval MS  --flows N (in all)\n"
	"            --closed (the server closes first)\n"
	"upload    sends data and compares hashes; SIGTERM ends the data early\n"
	"download  receives data and compares hashes\n"
	"            --bytes N  --interval MS (a pause after each 64 KiB)\n"
	"flood     sends forged packets from the lab's client, each from a new source\n"
	"            --kind syn|ack|udp|rst|fin|null  --count N  --flows N (then repeat)  --seed "
	"N\n"
	"\n"
	"Every client takes --source ADDRESS, --source-port FIRST, --timeout MS (for one answer)\n"
	"and --seconds N (for the whole run). It exits with 1 if any flow failed or moved.\n"
	"With --zipf N each flow comes from one of N addresses from --source on, the k-th 1/k as\n"
	"often as the first.\n";

static struct options given = {
	.kind = "syn",
	.count = 1,
	.flows = INT_MAX,
	.bytes = 1 << 20,
	.size = sizeof(struct message),
	.timeout = 20000,
	.seconds = 900,
};

static const struct number {
	const char *name;
	long *value;
	long least, most;
} numbers[] = {
	{ "port", &given.port, 1, UINT16_MAX },
	{ "source-port", &given.source_port, 1, UINT16_MAX },
	{ "count", &given.count, 1, INT_MAX },
	{ "flows", &given.flows, 1, INT_MAX },
	{ "bytes", &given.bytes, 1, 1L << 40 },
	{ "size", &given.size, sizeof(struct message), MAX_DATAGRAM },
	{ "seed", &given.seed, 0, INT_MAX },
	{ "zipf", &given.zipf, 1, UINT16_MAX },
	{ "interval", &given.interval, 0, 60000 },
	{ "timeout", &given.timeout, 1, 600000 },
	{ "seconds", &given.seconds, 1, 3600 },
};

static const struct command {
	const char *name;
	int (*run)(const struct options *options);
	bool ends_in_order; /* on a signal, which kills the others */
} commands[] = {
	{ "serve", serve, false },  { "ask", ask, false },	     { "hold", hold, true },
	{ "upload", upload, true }, { "download", download, false }, { "flood", flood, true },
	{ "churn", churn, true },
};

volatile sig_atomic_t stop_requested, report_requested;

static void note_signal(int signal_number)
{
	if (signal_number == SIGUSR1)
		report_requested = true;
	else
		stop_requested = true;
}

static void read_number(const struct number *number, const char *text)
{
	char *end;

	*number->value = strtol(text, &end, 10);
	if (end == text || *end || *number->value < number->least || *number->value > number->most)
		errx(2, "%s: '%s' is not a number from %ld to %ld", number->name, text,
		     number->least, number->most);
}

static void read_address(const char *text, struct ip_address *address)
{
	if (!address_parse(text, address))
		errx(2, "'%s' is not an IP address", text);
}

static void read_options(int count, char **arguments)
{
	enum { WORDS = 7 };
	struct option known[WORDS + ARRAY_SIZE(numbers)] = {
		{ "udp", no_argument, NULL, 'u' },
		{ "quiet", no_argument, NULL, 'q' },
		{ "closed", no_argument, NULL, 'c' },
		{ "list", no_argument, NULL, 'l' },
		{ "help", no_argument, NULL, 'h' },
		{ "kind", required_argument, NULL, 'k' },
		{ "source", required_argument, NULL, 's' },
	};
	int found;

	/* The first number, the port, is an operand. */
	for (size_t i = 1; i < ARRAY_SIZE(numbers); i++)
		known[WORDS + i - 1] =
			(struct option){ numbers[i].name, required_argument, NULL, i };

	while ((found = getopt_long(count, arguments, "", known, NULL)) != -1) {
		switch (found) {
		case 'u':
			given.udp = true;
			break;
		case 'q':
			given.quiet = true;
			break;
		case 'l':
			given.list = true;
			break;
		case 'c':
			given.closed = true;
			break;
		case 'k':
			given.kind = optarg;
			break;
		case 's':
			read_address(optarg, &given.source);
			given.has_source = true;
			break;
		case 'h':
			fputs(usage, stdout);
			exit(0);
		case '?':
			exit(2);
		default:
			read_number(&numbers[found], optarg);
		}
	}
}

static void allow_many_descriptors(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static int run(const struct command *command, const char *target, const char *port)
{
	read_number(&numbers[0], port);
	allow_many_descriptors();
	signal(SIGPIPE, SIG_IGN);
	if (command->run == serve) {
		given.name = target;
		return serve(&given);
	}

	read_address(target, &given.address);
	if (given.has_source && address_family(&given.source) != address_family(&given.address))
		errx(2, "the source and the target are of different families");
	if (command->ends_in_order) {
		signal(SIGUSR1, note_signal);
		signal(SIGTERM, note_signal);
		signal(SIGINT, note_signal);
		signal(SIGALRM, note_signal);
	}
	alarm(given.seconds);
	return command->run(&given);
}

int main(int count, char **arguments)
{
	setlinebuf(stdout);
	read_options(count, arguments);
	for (size_t i = 0; count - optind == 3 && i < ARRAY_SIZE(commands); i++)
		if (!strcmp(arguments[optind], commands[i].name))
			return run(&commands[i], arguments[optind + 1], arguments[optind + 2]);
	fputs(usage, stderr);
	return 2;
}
