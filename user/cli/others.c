// SPDX-License-Identifier: MIT
/*
 * A silent member may be dead, or may forward without its daemon. One that falls silent during the
 * wait with flows left makes the wait fail. One that was silent before gets a note, since otherwise
 * a balancer that is gone for good would fail every drain.
 */
#include "cli/others.h"

#include <string.h>
#include <sys/param.h>

static void note_silence(struct others *others, const json_t *member, const json_t *was_busy)
{
	const char *name = json_get_text(member, "name");

	if (!json_is_null(was_busy))
		json_array_append_new(
			others->notes,
			json_text("cannot hear from %s; if it still forwards, its flows are not "
				  "counted",
				  name));
	if (json_is_true(was_busy))
		fail(&others->loss, "%s fell silent before it was seen to drain", name);
}

/* Its state is true while it is busy, false when it is done, and null while it is silent. */
static void count_member(struct others *others, const json_t *member)
{
	const char *id = json_get_text(member, "id"), *state = json_get_text(member, "state");
	const json_int_t flows = json_get_number(member, "draining_flows");
	const json_int_t wait = json_get_number(member, "unrecorded_wait");
	const bool busy = flows || wait || !strcmp(state, "behind");

	if (!strcmp(state, "silent")) {
		note_silence(others, member, json_object_get(others->states, id));
		json_object_set_new(others->states, id, json_null());
		return;
	}
	if (!strcmp(state, "refusing"))
		fail(&others->loss, "%s may still send new flows: %s",
		     json_get_text(member, "name"), json_get_text(member, "refusal"));
	json_object_set_new(others->states, id, json_boolean(busy));
	others->flows += flows;
	others->unrecorded_wait = MAX(others->unrecorded_wait, wait);
	others->busy += busy;
}

int others_poll(struct others *others, struct call *call, struct error *error)
{
	const struct request request = { .kind = REQUEST_FLEET, .backends = others->selection };
	const json_t *member;
	json_t *reply;
	size_t i;

	if (!json_array_size(others->selection))
		return 0;
	reply = call_daemon(call, &request, error);
	if (!reply && !others->unheard)
		json_array_append_new(
			others->notes,
			json_text("cannot hear from the other balancers: %s", error->text));
	others->unheard = !reply;
	if (!reply)
		return -1;
	others->flows = others->unrecorded_wait = 0;
	others->busy = 0;
	json_array_foreach(json_object_get(reply, "members"), i, member)
		if (!json_get_flag(member, "self"))
			count_member(others, member);
	json_decref(reply);
	return 0;
}
