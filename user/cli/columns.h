/* SPDX-License-Identifier: MIT */
/* A plain table, written a row at a time with tabs between the cells. */
#ifndef RINGLB_CLI_COLUMNS_H
#define RINGLB_CLI_COLUMNS_H

#include "base/error.h"

struct libscols_table;

/* A heading that starts with '>' has its column aligned to the right. */
struct libscols_table *columns_new(const char *headings);
/* Cells beyond the last heading are left out. */
void columns_add(struct libscols_table *table, const char *format, ...) PRINTF(2);
/* Also frees the table. */
void columns_print(struct libscols_table *table);

#endif
