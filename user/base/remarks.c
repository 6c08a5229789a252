// SPDX-License-Identifier: MIT
#include "base/remarks.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/memory.h"

void remarks_add(struct remarks *remarks, const char *format, ...)
{
	struct error line;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line.text, sizeof(line.text), format, arguments);
	va_end(arguments);
	*ARRAY_APPEND(remarks->lines, remarks->count) = memory_string(line.text);
}

void remarks_free(struct remarks *remarks)
{
	for (size_t i = 0; i < remarks->count; i++)
		free(remarks->lines[i]);
	free(remarks->lines);
	*remarks = (struct remarks){ 0 };
}
