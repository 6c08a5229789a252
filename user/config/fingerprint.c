// SPDX-License-Identifier: MIT
/* Hashes the service as the writer puts it, which covers every setting and suits every CPU. */
#include "config/fingerprint.h"

#include <stdlib.h>

#include <xxhash.h>

#include "base/memory.h"
#include "config/client_pins.h"
#include "config/match.h"
#include "config/writer.h"

uint32_t service_fingerprint(const struct service *service)
{
	struct config *alone = config_new();
	struct service *copy = config_add_service_copy(alone, service);
	struct text_buffer buffer;
	uint32_t fingerprint;
	char *text;

	qsort(copy->backends, copy->backend_count, sizeof(*copy->backends), order_by_name);
	qsort(copy->pins, copy->pin_count, sizeof(*copy->pins), order_client_pins);
	write_services(text_buffer_open(&buffer), "services", alone);
	text = text_buffer_close(&buffer);
	fingerprint = XXH32(text, buffer.size, 0);
	free(text);
	config_free(alone);
	return fingerprint;
}
