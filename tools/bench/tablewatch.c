// SPDX-License-Identifier: MIT
/* Prints the Unix time in milliseconds whenever the first service's table is swapped. */
#include <bpf/bpf.h>
#include <err.h>
#include <stdio.h>
#include <time.h>

int main(int argc, char **argv)
{
	const struct timespec pause = { .tv_nsec = 500000 };
	const __u32 service = 1;
	__u32 table, last = 0;
	struct timespec now;
	int tables;

	if (argc != 2)
		errx(2, "usage: tablewatch PIN_DIR/tables");
	tables = bpf_obj_get(argv[1]);
	while (tables >= 0 && !bpf_map_lookup_elem(tables, &service, &table)) {
		clock_gettime(CLOCK_REALTIME, &now);
		if (table != last)
			dprintf(1, "%lld\n", now.tv_sec * 1000LL + now.tv_nsec / 1000000);
		last = table;
		nanosleep(&pause, NULL);
	}
	err(1, "%s", argv[1]);
}
