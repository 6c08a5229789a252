// SPDX-License-Identifier: MIT
#include "base/kernel.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

/* The verifier needs it for functions that take a context. Without /sys there is no telling. */
int kernel_check_btf(struct error *error)
{
	if (access("/sys/kernel", F_OK) || !access("/sys/kernel/btf/vmlinux", F_OK) ||
	    errno != ENOENT)
		return 0;
	return fail(error, "this kernel has no BTF (/sys/kernel/btf/vmlinux); ringlb needs one "
			   "built with CONFIG_DEBUG_INFO_BTF");
}

/*
 * A packet's plan is per CPU, so no packet may preempt another. Linux 6.12 has a lock on each CPU's
 * softirqs under PREEMPT_RT. Later it became PREEMPT_RT_NEEDS_BH_LOCK, which is off by default.
 */
int kernel_check_preemption(struct error *error)
{
	struct utsname system;

	uname(&system);
	if (!strstr(system.version, "PREEMPT_RT") || strverscmp(system.release, "6.13") < 0)
		return 0;
	return fail(error,
		    "this is Linux %s with PREEMPT_RT, where one packet may preempt another and "
		    "spoil its state; use a kernel without PREEMPT_RT, or 6.1 to 6.12",
		    system.release);
}
