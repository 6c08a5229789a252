// SPDX-License-Identifier: MIT
/*
 * Options may stand anywhere, so the line is read twice: once for the command, which decides what
 * flags there are, and once for the rest. Nothing may be abbreviated, so that a new flag never
 * changes the meaning of a script.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

#include "base/memory.h"
#include "cli/cli.h"
#include "config/parse.h"
#include "config/suggest.h"

struct flag {
	char name[64];
	const char *value; /* given after "=", or NULL */
};

static bool is_flag(const char *word)
{
	return word[0] == '-' && word[1];
}

static struct flag split_flag(const char *word)
{
	const char *equals = strchr(word, '=');
	struct flag flag = { .value = equals ? equals + 1 : NULL };

	if (!strcmp(word, "-h"))
		word = "--help";
	snprintf(flag.name, sizeof(flag.name), "%.*s", (int)strcspn(word, "="), word);
	return flag;
}

static bool flag_is(const struct flag *flag, const char *name)
{
	return !strncmp(flag->name, "--", 2) && !strcmp(flag->name + 2, name);
}

static enum option_id find_option(const struct flag *flag)
{
	enum option_id id = 0;

	while (id < OPTION_COUNT && !flag_is(flag, cli_options[id].name))
		id++;
	return id;
}

static char **skip_options(char **arguments)
{
	for (; *arguments && is_flag(*arguments); arguments++) {
		const struct flag flag = split_flag(*arguments);
		const enum option_id id = find_option(&flag);

		if (id < OPTION_COUNT && cli_options[id].argument && !flag.value && arguments[1])
			arguments++;
	}
	return arguments;
}

static int fail_verb(const char *noun, const char *verb, struct error *error)
{
	char verbs[128] = "";

	COMMANDS_FOREACH(command)
		if (!strcmp(command->noun, noun))
			snprintf(verbs + strlen(verbs), sizeof(verbs) - strlen(verbs), "%s%s",
				 *verbs ? ", " : "", command->verb);
	if (verb)
		return fail(error, "unknown command '%s %.64s'; after '%s' comes one of: %s", noun,
			    verb, noun, verbs);
	return fail(error, "after '%s' comes one of: %s", noun, verbs);
}

/* Returns how many words name the command, a leading `help` included. */
static int find_command(struct invocation *invocation, char **arguments, struct error *error)
{
	char **first = skip_options(arguments);
	const bool help = *first && !strcmp(*first, "help");
	struct suggestion suggestion = { 0 };
	const char *verb;

	if (help) {
		invocation->options[OPTION_HELP] = "";
		first = skip_options(first + 1);
	}
	if (!*first)
		return help;
	verb = *skip_options(first + 1);
	suggestion.typed = *first;
	COMMANDS_FOREACH(command) {
		suggestion_offer(&suggestion, command->noun);
		if (strcmp(command->noun, *first) != 0)
			continue;
		invocation->noun = command->noun;
		if (!command->verb || (verb && !strcmp(command->verb, verb))) {
			invocation->command = command;
			return help + (command->verb ? 2 : 1);
		}
	}
	if (!invocation->noun)
		return suggestion_fail(&suggestion, "command", error);
	return verb ? fail_verb(invocation->noun, verb, error) : help + 1;
}

static int fail_flag(const struct invocation *invocation, const struct flag *flag,
		     struct error *error)
{
	const struct command *command = invocation->command;
	struct suggestion suggestion = { .typed = flag->name + strspn(flag->name, "-") };

	if (command && find_option(flag) < OPTION_COUNT)
		return fail(error, "`%s` does not take %s; see `ringlb %s --help`",
			    command_name(command).text, flag->name, command_name(command).text);
	for (enum option_id id = 0; id < OPTION_COUNT; id++)
		if (command_takes_option(command, id))
			suggestion_offer(&suggestion, cli_options[id].name);
	if (command && command->settings)
		SETTINGS_FOREACH(setting, command->settings)
			if (command_takes_setting(command, setting))
				suggestion_offer(&suggestion, setting->key);
	return fail(error, "unknown option '%s'; did you mean '--%s'?", flag->name,
		    suggestion.nearest);
}

static int take_value(struct flag *flag, const char *argument, char ***rest, struct error *error)
{
	if (!flag->value && **rest && strncmp(**rest, "--", 2) != 0)
		flag->value = *(*rest)++;
	return flag->value ? 0 : fail(error, "%s needs a value: %s", flag->name, argument);
}

static int check_text(const char *text, struct error *error)
{
	if (u8_check((const uint8_t *)text, strlen(text)))
		return fail(error, "'%.64s' is not UTF-8", text);
	return 0;
}

static int take_setting(struct invocation *invocation, const struct setting *setting,
			struct flag *flag, char ***rest, struct error *error)
{
	const char *earlier =
		json_string_value(json_object_get(invocation->settings, setting->key));

	if (!setting->argument && !flag->value)
		flag->value = **rest && (!strcmp(**rest, "true") || !strcmp(**rest, "false"))
				      ? *(*rest)++
				      : "true";
	if (take_value(flag, setting->argument, rest, error) || check_text(flag->value, error))
		return -1;
	if (earlier && !setting_is_list(setting))
		return fail(error, "%s is given twice", flag->name);
	json_object_set_new(invocation->settings, setting->key,
			    earlier ? json_sprintf("%s,%s", earlier, flag->value)
				    : json_string(flag->value));
	return 0;
}

static int take_option(struct invocation *invocation, enum option_id id, struct flag *flag,
		       char ***rest, struct error *error)
{
	const char *argument = cli_options[id].argument;

	if (!argument && flag->value)
		return fail(error, "%s takes no value", flag->name);
	if (argument && take_value(flag, argument, rest, error))
		return -1;
	if (argument && !*flag->value)
		return fail(error, "%s needs a value: %s", flag->name, argument);
	if (id == OPTION_INTERFACE)
		*ARRAY_APPEND(invocation->interfaces, invocation->interface_count) = flag->value;
	invocation->options[id] = flag->value ?: "";
	return 0;
}

static int take_flag(struct invocation *invocation, const char *word, char ***rest,
		     struct error *error)
{
	const struct command *command = invocation->command;
	struct flag flag = split_flag(word);
	const enum option_id id = find_option(&flag);

	if (id < OPTION_COUNT && command_takes_option(command, id))
		return take_option(invocation, id, &flag, rest, error);
	if (command && command->settings)
		SETTINGS_FOREACH(setting, command->settings)
			if (flag_is(&flag, setting->key) && command_takes_setting(command, setting))
				return take_setting(invocation, setting, &flag, rest, error);
	return fail_flag(invocation, &flag, error);
}

static int check_operands(const struct invocation *invocation, struct error *error)
{
	const struct command *command = invocation->command;
	const size_t count = invocation->operand_count + !!invocation->options[OPTION_ALL];
	const bool by_zone =
		command->settings == &zone_flags && json_object_size(invocation->settings);

	if (by_zone && count > 1)
		return fail(error, "give BACKEND or --zone, not both");
	if (!by_zone && (count < command->least || count > command->most))
		return fail(error, "too %s arguments; usage: ringlb %s%s%s",
			    count < command->least ? "few" : "many", command_name(command).text,
			    command->operands ? " " : "", command->operands ?: "");
	if (command->verb && !strcmp(command->verb, "set") &&
	    !json_object_size(invocation->settings))
		return fail(error, "nothing to set; for example: ringlb %s", command->example);
	for (size_t i = 0; command->run != command_check && i < invocation->operand_count; i++)
		if (check_text(invocation->operands[i], error))
			return -1;
	return 0;
}

static int finish(struct invocation *invocation, struct error *error)
{
	const char *deadline = invocation->options[OPTION_DEADLINE];
	uint32_t seconds;

	if (invocation->options[OPTION_HELP] || invocation->options[OPTION_VERSION])
		return 0;
	if (!invocation->command && invocation->noun)
		return fail_verb(invocation->noun, NULL, error);
	if (!invocation->command)
		invocation->command = cli_commands;
	if (!invocation->options[OPTION_SOCKET])
		invocation->options[OPTION_SOCKET] = default_socket();
	if (deadline && parse_duration(deadline, &seconds, error))
		return fail_within(error, "--deadline");
	if (deadline)
		invocation->deadline = seconds;
	return check_operands(invocation, error);
}

int invocation_parse(struct invocation *invocation, char **arguments, struct error *error)
{
	bool only_operands = false;
	int command_words;

	*invocation = (struct invocation){ .settings = json_object(), .deadline = NO_DEADLINE };
	command_words = find_command(invocation, arguments, error);
	if (command_words < 0)
		return -1;
	while (*arguments) {
		const char *word = *arguments++;

		if (!only_operands && !strcmp(word, "--"))
			only_operands = true;
		else if (!only_operands && is_flag(word)) {
			if (take_flag(invocation, word, &arguments, error))
				return -1;
		} else if (command_words)
			command_words--;
		else
			*ARRAY_APPEND(invocation->operands, invocation->operand_count) = word;
	}
	return finish(invocation, error);
}

void invocation_free(struct invocation *invocation)
{
	free((void *)invocation->operands);
	free((void *)invocation->interfaces);
	json_decref(invocation->settings);
}
