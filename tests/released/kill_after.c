// SPDX-License-Identifier: MIT
/*
 * For LD_PRELOAD. Kills the process as the last of the calls in $KILL_AFTER succeeds. With
 * "bpf_link_update:2 bpf_prog_test_run_opts:100" that is the 100th test run after the second update
 * of a link. strace cannot count so, as both are the same system call.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

static int count_call(const char *function, int result)
{
	static const char *step;
	static long calls;
	const size_t length = strlen(function);
	char *rest;

	if (!step)
		step = getenv("KILL_AFTER") ?: "";
	if (result || strncmp(step, function, length) != 0 || step[length] != ':' ||
	    ++calls < strtol(step + length + 1, &rest, 10))
		return result;
	if (!*rest) {
		fprintf(stderr, "killed after %s\n", step);
		raise(SIGKILL);
	}
	step = rest + 1;
	calls = 0;
	return result;
}

#define REAL(function) ((typeof(&(function)))dlsym(RTLD_NEXT, #function))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
/* These two count only for a flow table's pin. */
int rename(const char *from, const char *to)
{
	return count_call(strstr(to, "_flows") ? __func__ : "", REAL(rename)(from, to));
}

int unlink(const char *path)
{
	return count_call(strstr(path, "/old_flows") ? __func__ : "", REAL(unlink)(path));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int bpf_tc_attach(const struct bpf_tc_hook *hook, struct bpf_tc_opts *opts)
{
	return count_call(__func__, REAL(bpf_tc_attach)(hook, opts));
}

int bpf_link_update(int link_fd, int new_prog_fd, const struct bpf_link_update_opts *opts)
{
	return count_call(__func__, REAL(bpf_link_update)(link_fd, new_prog_fd, opts));
}

int bpf_prog_test_run_opts(int prog_fd, struct bpf_test_run_opts *opts)
{
	return count_call(__func__, REAL(bpf_prog_test_run_opts)(prog_fd, opts));
}
