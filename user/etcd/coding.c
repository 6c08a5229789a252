// SPDX-License-Identifier: MIT
#include "etcd/coding.h"

#include <resolv.h>
#include <stdlib.h>
#include <string.h>

#include <zlib.h>

#include "base/memory.h"

enum { MAX_DOCUMENT_BYTES = 64 << 20 };

static json_t *encode(const void *bytes, size_t size)
{
	const size_t room = size / 3 * 4 + 5;
	char *text = memory_zeroed(room, 1);
	json_t *string;

	b64_ntop(bytes, size, text, room);
	string = json_string(text);
	free(text);
	return string;
}

/* With a zero after the bytes. What is not base64 has none. */
static void *decode(const json_t *string, size_t *size)
{
	const size_t room = json_string_length(string) + 1;
	unsigned char *bytes = memory_zeroed(room, 1);
	const int length = b64_pton(json_string_value(string) ?: "", bytes, room);

	*size = length < 0 ? 0 : (size_t)length;
	return bytes;
}

json_t *etcd_key(const char *key)
{
	return encode(key, strlen(key));
}

json_t *etcd_range(const char *prefix)
{
	const size_t length = strlen(prefix);
	char *end = memory_string(prefix);
	json_t *request;

	end[length - 1]++;
	request = json_pack("{so so}", "key", etcd_key(prefix), "range_end", etcd_key(end));
	free(end);
	return request;
}

json_t *etcd_value(const json_t *document)
{
	char *text = json_dumps(document, JSON_COMPACT);
	uLongf size = compressBound(strlen(text));
	Bytef *packed = memory_zeroed(size, 1);
	json_t *value;

	compress(packed, &size, (const Bytef *)text, strlen(text));
	value = encode(packed, size);
	free(packed);
	free(text);
	return value;
}

char *etcd_key_of(const json_t *entry)
{
	size_t size;

	return decode(json_object_get(entry, "key"), &size);
}

json_t *etcd_value_of(const json_t *entry)
{
	size_t packed_size;
	Bytef *packed = decode(json_object_get(entry, "value"), &packed_size);
	/* Only the pages that are written to cost anything. */
	char *text = memory_zeroed(MAX_DOCUMENT_BYTES, 1);
	uLongf size = MAX_DOCUMENT_BYTES;
	json_t *document = uncompress((Bytef *)text, &size, packed, packed_size) == Z_OK
				   ? json_loadb(text, size, 0, NULL)
				   : NULL;

	free(text);
	free(packed);
	return document;
}

int64_t etcd_number(const json_t *object, const char *key)
{
	return strtoll(json_string_value(json_object_get(object, key)) ?: "0", NULL, 10);
}
