/* SPDX-License-Identifier: MIT */
/* The command line: what was typed, the table of commands, and what carries each one out. */
#ifndef RINGLB_CLI_CLI_H
#define RINGLB_CLI_CLI_H

#include "cli/call.h"
#include "config/values.h"
#include "doctor/doctor.h"
#include "gateway/source.h"

#define RINGLB_VERSION "0.1.0"
#define DEFAULT_SOCKET "/run/ringlb/control.sock"
#define DEFAULT_STATE_DIR "/var/lib/ringlb"
#define DEFAULT_PIN_DIR "/sys/fs/bpf/ringlb"

enum { EXIT_USAGE = 2 };

enum option_id {
	OPTION_CONFIG,
	OPTION_INTERFACE,
	OPTION_HOOK,
	OPTION_STATE_DIR,
	OPTION_PIN_DIR,
	OPTION_VERBOSE,
	OPTION_READY,
	OPTION_RESET,
	OPTION_ALL,
	OPTION_WAIT,
	OPTION_DEADLINE,
	OPTION_FORCE,
	OPTION_UNDO,
	OPTION_CLIENTS,
	OPTION_DRY_RUN,
	OPTION_SOCKET, /* this one and the rest work on every command */
	OPTION_JSON,
	OPTION_HELP,
	OPTION_VERSION,
	OPTION_COUNT,
};

struct cli_option {
	const char *name;
	const char *argument; /* NULL for a switch */
	const char *help;
};

/* A row for the `settings` of a command that reads the text by itself. */
#define COMMAND_FLAG(name, placeholder, text)                                                      \
	{                                                                                          \
		.key = (name), .type = &name_type, .argument = (placeholder), .help = (text)       \
	}

struct invocation;

struct command {
	const char *noun, *verb; /* `verb` is NULL for a command of one word */
	const char *operands;
	size_t least, most;   /* operands, with SERVICE counted also when --all stands for it */
	unsigned int options; /* a bit for each option_id */
	const struct setting_table *settings; /* which it takes as flags */
	enum request_kind request;
	int (*run)(const struct invocation *invocation, struct error *error);
	const char *summary, *example;
};

struct invocation {
	const struct command *command; /* NULL for help on all, or on a noun's */
	const char *noun;	       /* that was typed without a verb */
	const char **operands;
	size_t operand_count;
	const char *options[OPTION_COUNT]; /* the value, "" for a switch, NULL when not given */
	const char **interfaces;
	size_t interface_count;
	json_t *settings;
	json_int_t deadline;
};

/* commands.c */
extern const struct cli_option cli_options[OPTION_COUNT];
extern const struct setting_table zone_flags;
extern const struct command cli_commands[];
#define COMMANDS_FOREACH(command)                                                                  \
	for (const struct command *command = cli_commands; (command)->noun; (command)++)

struct command_name {
	char text[32];
};

struct command_name command_name(const struct command *command);
bool command_takes_option(const struct command *command, enum option_id option);
bool command_takes_setting(const struct command *command, const struct setting *setting);
/* `argument` is NULL for a switch, and `fallback` without a default. */
typedef void flag_visitor(const char *name, const char *argument, const char *help,
			  const char *fallback);
/* Without a command: those that work on every one. */
void command_visit_flags(const struct command *command, flag_visitor *visit);
const char *default_socket(void);

/* arguments.c: any failure is bad usage. */
int invocation_parse(struct invocation *invocation, char **arguments, struct error *error);
void invocation_free(struct invocation *invocation);

/* ask.c */
typedef void reply_printer(const json_t *reply);
struct call invocation_call(const struct invocation *invocation);
/* Makes a request of the operands, options and settings, and returns the reply or NULL. */
json_t *invocation_ask(const struct invocation *invocation, enum request_kind kind,
		       struct call *call, struct error *error);
void remedies_adapt(const struct invocation *invocation, json_t *findings);
/* As text, or with --json as it is. */
void invocation_print(const struct invocation *invocation, const json_t *reply,
		      reply_printer *print);
/* Asks, and prints the reply. */
int invocation_show(const struct invocation *invocation, enum request_kind kind,
		    reply_printer *print, struct error *error);

/* help.c */
void help_print(const struct invocation *invocation);

/* complete.c: at least one word. */
void complete_print(char **words);

/* What carries the commands out. */
int command_import(const struct invocation *invocation, struct error *error);
int command_run(const struct invocation *invocation, struct error *error);
int command_detach(const struct invocation *invocation, struct error *error);
int need_root(const struct invocation *invocation, struct error *error);
struct source invocation_source(const struct invocation *invocation);
extern const struct setting_table receive_settings;
int command_receive(const struct invocation *invocation, struct error *error);
int command_check(const struct invocation *invocation, struct error *error);
extern const struct setting_table lookup_flags, ring_flags, simulate_flags;
extern const struct setting_table flows_flags;
int command_flows(const struct invocation *invocation, struct error *error);
int command_lookup(const struct invocation *invocation, struct error *error);
int command_ring(const struct invocation *invocation, struct error *error);
int command_simulate(const struct invocation *invocation, struct error *error);
int command_doctor(const struct invocation *invocation, struct error *error);
/* Checks the veth peers of the interfaces in a daemon's reply. False if that is not allowed. */
bool add_peer_findings(pid_t daemon, const json_t *reply, json_t *array, enum finding_level least);
int command_status(const struct invocation *invocation, struct error *error);
int command_fleet(const struct invocation *invocation, struct error *error);
int command_config(const struct invocation *invocation, struct error *error);
int command_events(const struct invocation *invocation, struct error *error);
int command_top(const struct invocation *invocation, struct error *error);
int command_top_clients(const struct invocation *invocation, struct error *error);
int command_pin_list(const struct invocation *invocation, struct error *error);
extern const struct setting_table rebalance_flags;
int command_rebalance(const struct invocation *invocation, struct error *error);
int command_change(const struct invocation *invocation, struct error *error);
/* The reply to any command that changes something. */
void print_changes(const json_t *reply);
/* wait.c: follows a reply's backends until all are drained, and leaves their last status there. */
int wait_until_drained(const struct invocation *invocation, json_t *reply, struct error *error);

#endif
