// SPDX-License-Identifier: MIT
#include "datapath/view.h"

#include <sys/mman.h>
#include <unistd.h>

/* Takes the table's addresses, with nothing behind them yet. */
static int view_reserve(struct datapath *datapath, struct view *view, struct error *error)
{
	view->buckets = datapath->programs->rodata->constants.buckets;
	view->positions = (size_t)view->buckets * BUCKET_RECORDS;
	view->size = blocks_for(view->buckets) * sizeof(union flow_block);
	view->lifetimes = &datapath->programs->bss->settings.lifetimes;
	view->entries = datapath->entries;
	if (programs_clock(datapath, &view->now, error))
		return -1;
	view->bytes = mmap(NULL, view->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return view->bytes == MAP_FAILED ? fail(error, "cannot map the flow table: %m") : 0;
}

int view_close(const struct view *view)
{
	return munmap(view->bytes, view->size);
}

/* The kernel maps every page at once, so a short walk asks for few. A failure closes the view. */
static int view_map(const struct datapath *datapath, const struct view *view, const void *from,
		    const void *to, struct error *error)
{
	const off_t start = ((const char *)from - view->bytes) / getpagesize() * getpagesize();

	if (mmap(view->bytes + start, (const char *)to - view->bytes - start,
		 PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
		 bpf_map__fd(datapath->programs->maps.flows), start) != MAP_FAILED)
		return 0;
	fail(error, "cannot map the flow table: %m");
	view_close(view);
	return -1;
}

/* Mapped for one walk, so that the table does not count as the daemon's memory as well. */
int view_open(struct datapath *datapath, struct view *view, struct error *error)
{
	if (batches_commit(datapath, error) || view_reserve(datapath, view, error))
		return -1;
	return view_map(datapath, view, view->bytes, view->bytes + view->size, error);
}

/* Of these positions, only the request records and their details. */
int view_open_part(struct datapath *datapath, struct view *view, size_t first, size_t end,
		   struct error *error)
{
	if (view_reserve(datapath, view, error) ||
	    view_map(datapath, view, view_record(view, TABLE_REQUESTS, first),
		     view_record(view, TABLE_REQUESTS, end), error))
		return -1;
	return view_map(datapath, view, view_details(view, first), view_details(view, end - 1) + 1,
			error);
}
