// SPDX-License-Identifier: MIT
#include "import/rule.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#define BLANKS " \t"

enum value { NO_VALUE, VALUE, OPTIONAL_NUMBER };
enum scope { FOR_SERVICE = 1, FOR_SERVER = 2, FOR_BOTH = 3 };

static const struct {
	const char *letter, *word;
	enum value value;
	enum scope scope;
} options[RULE_OPTION_COUNT] = {
	[RULE_ADD_SERVICE] = { "-A", "--add-service", NO_VALUE, FOR_SERVICE },
	[RULE_ADD_SERVER] = { "-a", "--add-server", NO_VALUE, FOR_SERVER },
	[RULE_TCP] = { "-t", "--tcp-service", VALUE, FOR_BOTH },
	[RULE_UDP] = { "-u", "--udp-service", VALUE, FOR_BOTH },
	[RULE_SCTP] = { "", "--sctp-service", VALUE, FOR_BOTH },
	[RULE_FWMARK] = { "-f", "--fwmark-service", VALUE, FOR_BOTH },
	[RULE_IPV6] = { "-6", "--ipv6", NO_VALUE, FOR_BOTH },
	[RULE_SCHEDULER] = { "-s", "--scheduler", VALUE, FOR_SERVICE },
	[RULE_SCHEDULER_FLAGS] = { "-b", "--sched-flags", VALUE, FOR_SERVICE },
	[RULE_PERSISTENT] = { "-p", "--persistent", OPTIONAL_NUMBER, FOR_SERVICE },
	[RULE_NETMASK] = { "-M", "--netmask", VALUE, FOR_SERVICE },
	[RULE_ENGINE] = { "", "--pe", VALUE, FOR_SERVICE },
	[RULE_ONE_PACKET] = { "-o", "--ops", NO_VALUE, FOR_SERVICE },
	[RULE_SERVER] = { "-r", "--real-server", VALUE, FOR_SERVER },
	[RULE_DIRECT] = { "-g", "--gatewaying", NO_VALUE, FOR_SERVER },
	[RULE_TUNNEL] = { "-i", "--ipip", NO_VALUE, FOR_SERVER },
	[RULE_MASQUERADE] = { "-m", "--masquerading", NO_VALUE, FOR_SERVER },
	[RULE_WEIGHT] = { "-w", "--weight", VALUE, FOR_SERVER },
	[RULE_UPPER_THRESHOLD] = { "-x", "--u-threshold", VALUE, FOR_SERVER },
	[RULE_LOWER_THRESHOLD] = { "-y", "--l-threshold", VALUE, FOR_SERVER },
	[RULE_TUNNEL_TYPE] = { "", "--tun-type", VALUE, FOR_SERVER },
	[RULE_TUNNEL_PORT] = { "", "--tun-port", VALUE, FOR_SERVER },
	[RULE_NO_CHECKSUM] = { "", "--tun-nocsum", NO_VALUE, FOR_SERVER },
	[RULE_CHECKSUM] = { "", "--tun-csum", NO_VALUE, FOR_SERVER },
	[RULE_REMOTE_CHECKSUM] = { "", "--tun-remcsum", NO_VALUE, FOR_SERVER },
};

/* NULL at the end of the line, and where a comment starts. */
static const char *next_word(char **rest)
{
	const char *word = strtok_r(NULL, BLANKS, rest);

	return word && *word != '#' ? word : NULL;
}

/* Of the options from `first` to `last`. */
static int count_given(const struct rule *rule, enum rule_option first, enum rule_option last)
{
	int count = 0;

	for (enum rule_option option = first; option <= last; option++)
		count += !!rule->values[option];
	return count;
}

static int check_rule(const struct rule *rule, struct error *error)
{
	const bool adds_server = rule->values[RULE_ADD_SERVER];

	if (count_given(rule, RULE_ADD_SERVICE, RULE_ADD_SERVER) != 1)
		return fail(error, "a rule needs either -A or -a");
	if (count_given(rule, RULE_TCP, RULE_FWMARK) != 1)
		return fail(error, "a rule needs one service, such as -t ADDRESS:PORT");
	if (adds_server && !rule->values[RULE_SERVER])
		return fail(error, "-a needs a real server: -r ADDRESS:PORT");
	if (count_given(rule, RULE_DIRECT, RULE_MASQUERADE) > 1)
		return fail(error, "a real server takes one of -g, -i and -m");
	for (enum rule_option option = 0; option < RULE_OPTION_COUNT; option++)
		if (rule->values[option] &&
		    !(options[option].scope & (adds_server ? FOR_SERVER : FOR_SERVICE)))
			return fail(error, "%s does not go with %s", options[option].word,
				    adds_server ? "-a" : "-A");
	return 0;
}

static enum rule_option find_option(const char *word)
{
	enum rule_option option = 0;

	while (option < RULE_OPTION_COUNT && strcmp(word, options[option].letter) != 0 &&
	       strcmp(word, options[option].word) != 0)
		option++;
	return option;
}

int rule_parse(struct rule *rule, char *line, struct error *error)
{
	const char *word = next_word(&line);

	*rule = (struct rule){ 0 };
	if (!word)
		return 0;
	if (!strcmp(word, "ipvsadm"))
		word = next_word(&line);
	while (word) {
		const enum rule_option option = find_option(word);
		const char *name = word;

		if (option == RULE_OPTION_COUNT)
			return fail(error, "'%.80s' is nothing that `ipvsadm-save -n` writes",
				    word);
		if (rule->values[option])
			return fail(error, "%s is given twice", word);
		rule->values[option] = "";
		word = next_word(&line);
		if (options[option].value == VALUE && !word)
			return fail(error, "%s needs a value", name);
		if (options[option].value == VALUE || (options[option].value == OPTIONAL_NUMBER &&
						       word && isdigit((unsigned char)*word))) {
			rule->values[option] = word;
			word = next_word(&line);
		}
	}
	return check_rule(rule, error);
}
