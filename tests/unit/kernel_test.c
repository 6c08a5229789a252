// SPDX-License-Identifier: MIT
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/utsname.h>

#include "base/kernel.h"

/* After ours, since it has a macro `fail`. */
#include <cmocka.h>

static struct utsname pretended;

int uname(struct utsname *name)
{
	*name = pretended;
	return 0;
}

static void real_time_is_refused_once_softirqs_have_no_lock(void **state)
{
	static const struct {
		struct utsname system;
		int result;
	} cases[] = {
		{ { .release = "6.1.0-61-rt-amd64", .version = "#1 SMP PREEMPT_RT Debian" }, 0 },
		{ { .release = "6.12.124+deb12-rt-amd64", .version = "#1 SMP PREEMPT_RT" }, 0 },
		{ { .release = "6.18.1", .version = "#1 SMP PREEMPT_RT" }, -1 },
		{ { .release = "7.0.0", .version = "#1 SMP PREEMPT_RT" }, -1 },
		{ { .release = "7.0.0", .version = "#1 SMP PREEMPT_DYNAMIC" }, 0 },
	};
	struct error error;

	(void)state;
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		pretended = cases[i].system;
		assert_int_equal(kernel_check_preemption(&error), cases[i].result);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(real_time_is_refused_once_softirqs_have_no_lock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
