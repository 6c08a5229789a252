// SPDX-License-Identifier: MIT
#include "cli/columns.h"

#include <libsmartcols.h>
#include <stdarg.h>
#include <string.h>

enum { ROW_SIZE = 1024 };

struct libscols_table *columns_new(const char *headings)
{
	struct libscols_table *table = scols_new_table();
	char row[ROW_SIZE], *rest = row;

	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	scols_table_set_column_separator(table, "  ");
	snprintf(row, sizeof(row), "%s", headings);
	for (const char *cell; (cell = strsep(&rest, "\t"));)
		scols_table_new_column(table, cell + (*cell == '>'), 0,
				       *cell == '>' ? SCOLS_FL_RIGHT : 0);
	return table;
}

void columns_add(struct libscols_table *table, const char *format, ...)
{
	struct libscols_line *line = scols_table_new_line(table, NULL);
	char row[ROW_SIZE], *rest = row;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(row, sizeof(row), format, arguments);
	va_end(arguments);
	for (size_t column = 0; rest && column < scols_table_get_ncols(table); column++)
		scols_line_set_data(line, column, strsep(&rest, "\t"));
}

void columns_print(struct libscols_table *table)
{
	scols_print_table(table);
	scols_unref_table(table);
}
