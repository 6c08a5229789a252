/* SPDX-License-Identifier: MIT */
/* Keys, values and numbers as etcd's gateway carries them. Our values are JSON, compressed. */
#ifndef RINGLB_ETCD_CODING_H
#define RINGLB_ETCD_CODING_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* In base64. etcd takes requests of 1.5 MiB unless told otherwise, and this leaves a margin. */
enum { ETCD_MAX_VALUE_MIB = 1, ETCD_MAX_VALUE_LENGTH = (ETCD_MAX_VALUE_MIB << 20) / 3 * 4 };

json_t *etcd_key(const char *key);
/* A request for every key that starts so. */
json_t *etcd_range(const char *prefix);
json_t *etcd_value(const json_t *document);

/* The key of an entry of "kvs". The caller frees it. */
char *etcd_key_of(const json_t *entry);
/* NULL when etcd_value() did not make it. */
json_t *etcd_value_of(const json_t *entry);
/* The gateway sends numbers as strings, and leaves out those that are 0. */
int64_t etcd_number(const json_t *object, const char *key);

#endif
