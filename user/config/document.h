/* SPDX-License-Identifier: MIT */
/*
 * A YAML document as a tree whose nodes know their line. libyaml's own loader bounds nothing, so
 * this one is built from events: depth, size and the expansion of aliases all have limits, and a
 * walk over the tree needs none of its own.
 */
#ifndef RINGLB_CONFIG_DOCUMENT_H
#define RINGLB_CONFIG_DOCUMENT_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum { MAX_DOCUMENT_DEPTH = 32, MAX_DOCUMENT_NODES = 1000000 };

enum node_kind { NODE_EMPTY, NODE_TEXT, NODE_LIST, NODE_MAP };

struct node {
	struct node *next_owned;
	const struct node **children; /* of a map: key, value, key, value */
	uint32_t count;
	uint32_t line;
	uint32_t weight, height; /* nodes and levels, with aliases expanded */
	enum node_kind kind;
	char text[];
};

struct document {
	const char *name;
	const struct node *root; /* NULL when there is nothing but comments */
	struct node *owned;
};

/* Free the document after a failure too. */
int document_parse(struct document *document, const char *name, const char *text, size_t size,
		   struct error *error);
void document_free(struct document *document);
/* Puts "NAME:LINE: " before the error, and returns -1. */
int document_blame(const struct document *document, size_t line, struct error *error);

#endif
