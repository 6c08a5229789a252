// SPDX-License-Identifier: MIT
/* `fleet`: the members in a table, and then in words whatever sets one apart. */
#include <stdio.h>

#include "cli/cli.h"
#include "cli/columns.h"

static void add_member(struct libscols_table *table, const json_t *member)
{
	const json_t *fingerprints = json_object_get(member, "fingerprints");
	const bool self = json_get_flag(member, "self");
	const bool withdrawn = json_get_flag(member, "withdrawn");

	columns_add(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s%s%s", json_get_text(member, "name"),
		    json_get_text(member, "id"), json_get_text(member, "state"),
		    json_get_text(fingerprints, "file"), json_get_text(fingerprints, "config"),
		    json_get_text(fingerprints, "table"), self ? "this one" : "",
		    self && withdrawn ? "; " : "", withdrawn ? "withdrawn" : "");
}

static void print_difference(const json_t *member, const char *service, const char *how)
{
	json_t *line = json_text("%s: service %s %s", json_get_text(member, "name"), service, how);

	puts(json_string_value(line));
	json_decref(line);
}

static void print_differences(const json_t *member, const json_t *self)
{
	json_t *theirs = json_object_get(member, "services");
	json_t *ours = json_object_get(self, "services");
	const json_t *own;
	const char *name;

	json_object_foreach(ours, name, own) {
		const json_t *other = json_object_get(theirs, name);

		if (!other)
			print_difference(member, name, "is missing");
		else if (!json_says(other, "config", json_get_text(own, "config")))
			print_difference(member, name, "has another config than here");
		else if (!json_equal(other, own))
			print_difference(member, name,
					 "has another table than here: other backends are usable "
					 "there, or the hash key differs");
	}
	json_object_foreach(theirs, name, own)
		if (!json_object_get(ours, name))
			print_difference(member, name, "is there, and not here");
}

static void print_fleet(const json_t *fleet)
{
	const json_t *members = json_object_get(fleet, "members"), *member;
	struct libscols_table *table = columns_new("MEMBER\tID\tSTATE\tFILE\tCONFIG\tTABLE\t");
	size_t i;

	printf("fleet %s, through %s\n\n", json_get_text(fleet, "name"),
	       json_get_text(fleet, "endpoint"));
	json_array_foreach(members, i, member)
		add_member(table, member);
	columns_print(table);
	json_array_foreach(members, i, member) {
		if (json_says(member, "state", "silent"))
			continue;
		if (*json_get_text(member, "refusal"))
			printf("%s: %s\n", json_get_text(member, "name"),
			       json_get_text(member, "refusal"));
		print_differences(member, json_array_get(members, 0));
	}
}

int command_fleet(const struct invocation *invocation, struct error *error)
{
	return invocation_show(invocation, REQUEST_FLEET, print_fleet, error);
}
