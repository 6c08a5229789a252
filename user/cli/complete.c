// SPDX-License-Identifier: MIT
/*
 * `ringlb --complete WORD...`, for the shells' completion. The last word is the one being typed.
 * It prints what may stand there, one to a line, with help after a tab; or the line "<file>" or
 * "<directory>". The placeholders of the command table say what an operand or a value is.
 */
#include <ctype.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

struct line {
	const char *noun, *service, *socket;
	const struct command *command;
	size_t operand_count;
	const char *awaited; /* the placeholder of the value that the last flag needs, or NULL */
	bool all;
};

static const char *placeholder_of_flag(const struct command *command, const char *name)
{
	const struct setting *setting =
		command && command->settings ? settings_find(command->settings, name) : NULL;

	for (enum option_id id = 0; id < OPTION_COUNT; id++)
		if (!strcmp(name, cli_options[id].name) &&
		    (!command || command_takes_option(command, id)))
			return cli_options[id].argument;
	return setting ? setting->argument : NULL;
}

static void read_word(struct line *line, const char *word)
{
	if (line->command) {
		if (!line->operand_count++ && !line->all)
			line->service = word;
		return;
	}
	COMMANDS_FOREACH(command)
		if (!strcmp(command->noun, line->noun ?: word) &&
		    (!command->verb || (line->noun && !strcmp(command->verb, word))))
			line->command = command;
	if (!line->noun && strcmp(word, "help") != 0)
		line->noun = word;
}

static struct line read_line(char **words)
{
	struct line line = { .socket = default_socket() };

	for (const char *previous = ""; words[1]; previous = *words++) {
		const char *word = *words, *awaited = line.awaited;

		line.awaited = NULL;
		line.all |= !strcmp(word, "--all");
		if (!strcmp(previous, "--socket"))
			line.socket = word;
		else if (!strncmp(word, "--socket=", strlen("--socket=")))
			line.socket = word + strlen("--socket=");
		else if (!strncmp(word, "--", 2))
			line.awaited = placeholder_of_flag(line.command, word + 2);
		else if (!awaited)
			read_word(&line, word);
	}
	return line;
}

static void offer_commands(const char *noun)
{
	const char *previous = "";

	COMMANDS_FOREACH(command) {
		if (noun && command->verb && !strcmp(noun, command->noun))
			printf("%s\t%s\n", command->verb, command->summary);
		else if (!noun && !command->verb)
			printf("%s\t%s\n", command->noun, command->summary);
		else if (!noun && strcmp(previous, command->noun) != 0)
			puts(command->noun);
		previous = command->noun;
	}
}

static void offer_flag(const char *name, const char *argument, const char *help,
		       const char *fallback)
{
	(void)argument, (void)fallback;
	printf("--%s\t%s\n", name, help);
}

static void offer_members(const json_t *objects, const char *key)
{
	const json_t *object;
	size_t i;

	json_array_foreach(objects, i, object)
		if (*json_get_text(object, key))
			puts(json_get_text(object, key));
}

/* With a key, that of each backend; without, the services. Nothing if no daemon answers. */
static void offer_live(const struct line *line, const char *key)
{
	const struct request request = { .kind = REQUEST_STATUS,
					 .service = key ? line->service : NULL };
	struct call call = { .socket_path = line->socket };
	struct error unused;
	json_t *status = call_daemon(&call, &request, &unused), *service;
	const json_t *services = json_object_get(status, "services");
	size_t i;

	if (!key)
		offer_members(services, "name");
	else
		json_array_foreach(services, i, service) {
			offer_members(json_object_get(service, "backends"), key);
			offer_members(json_object_get(service, "names"), key);
		}
	json_decref(status);
}

static void offer_interfaces(void)
{
	struct if_nameindex *interfaces = if_nameindex();

	if (!interfaces)
		return;
	for (const struct if_nameindex *interface = interfaces; interface->if_name; interface++)
		puts(interface->if_name);
	if_freenameindex(interfaces);
}

/* Whether a placeholder, such as "[SERVICE]" or "BACKEND...", stands for this. */
static bool means(const char *placeholder, const char *word)
{
	placeholder += *placeholder == '[';
	return strcspn(placeholder, " ].,") == strlen(word) &&
	       !strncmp(placeholder, word, strlen(word));
}

static void offer_choices(const char *placeholder)
{
	for (size_t length; *placeholder; placeholder += length + !!placeholder[length]) {
		length = strcspn(placeholder, "|");
		if (islower((unsigned char)*placeholder))
			printf("%.*s\n", (int)length, placeholder);
	}
}

static void offer_values(const struct line *line, const char *placeholder)
{
	if (means(placeholder, "FILE") || means(placeholder, "PATH"))
		puts("<file>");
	else if (means(placeholder, "DIR"))
		puts("<directory>");
	else if (means(placeholder, "IF"))
		offer_interfaces();
	else if (means(placeholder, "SERVICE"))
		offer_live(line, NULL);
	else if (means(placeholder, "BACKEND"))
		offer_live(line, "name");
	else if (means(placeholder, "ZONE"))
		offer_live(line, "zone");
	else if (line->awaited)
		offer_choices(placeholder);
}

static const char *placeholder_of_operand(const struct line *line)
{
	const struct command *command = line->command;
	const size_t position = line->operand_count + line->all;
	const char *placeholder = command->operands;

	if (position >= command->most)
		return "";
	if (command->request == REQUEST_SERVICE_SET || command->request == REQUEST_SERVICE_REMOVE)
		return "SERVICE";
	for (size_t i = 0; i < position && strchr(placeholder, ' '); i++)
		placeholder = strchr(placeholder, ' ') + 1;
	return placeholder;
}

void complete_print(char **words)
{
	const struct line line = read_line(words);

	while (words[1])
		words++;
	if (line.awaited)
		offer_values(&line, line.awaited);
	else if (**words == '-')
		command_visit_flags(line.command, offer_flag);
	else if (!line.command)
		offer_commands(line.noun);
	else
		offer_values(&line, placeholder_of_operand(&line));
}
