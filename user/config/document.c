// SPDX-License-Identifier: MIT
#include "config/document.h"

#include <limits.h>
#include <search.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <yaml.h>

#include "base/memory.h"
#include "config/model.h"

enum { MAX_TAG_DIRECTIVES = 16 };

struct anchor {
	const struct node *node;
	char name[];
};

struct loader {
	struct document *document;
	yaml_parser_t parser;
	yaml_event_t event; /* the one in hand */
	const char *text;
	size_t size, consumed;
	void *anchors; /* a tsearch() tree */
	size_t weight;
	struct error *error;
};

int document_blame(const struct document *document, size_t line, struct error *error)
{
	return fail_within(error, "%s:%zu", document->name, line);
}

/* Yields NULL. */
#define REFUSE(loader, ...)                                                                        \
	(fail((loader)->error, __VA_ARGS__),                                                       \
	 document_blame((loader)->document, (loader)->event.start_mark.line + 1, (loader)->error), \
	 NULL)

/* libyaml takes quadratic time over %TAG lines, and gives no event until they end. */
static bool has_too_many_tags(const yaml_parser_t *parser)
{
	return parser->tag_directives.top - parser->tag_directives.start > MAX_TAG_DIRECTIVES;
}

static int feed(void *context, unsigned char *buffer, size_t room, size_t *length)
{
	struct loader *loader = context;

	*length = MIN(room, loader->size - loader->consumed);
	memcpy(buffer, loader->text + loader->consumed, *length);
	loader->consumed += *length;
	return !has_too_many_tags(&loader->parser);
}

static int explain_syntax(const struct loader *loader)
{
	const yaml_parser_t *parser = &loader->parser;
	const char *problem = parser->problem ?: "out of memory";
	size_t line = parser->problem_mark.line + 1;

	if (has_too_many_tags(parser)) {
		fail(loader->error, "more than the limit of %d %%TAG directives",
		     MAX_TAG_DIRECTIVES);
	} else if (parser->error == YAML_READER_ERROR) {
		for (size_t i = 0; i < MIN(parser->problem_offset, loader->size); i++)
			line += loader->text[i] == '\n';
		fail(loader->error, "%s; the file must be plain YAML in UTF-8 or UTF-16", problem);
	} else if (parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t') {
		fail(loader->error, "YAML allows no tab here; indent with spaces");
	} else if (parser->context) {
		fail(loader->error, "bad YAML: %s %s that starts on line %zu", problem,
		     parser->context, parser->context_mark.line + 1);
	} else {
		fail(loader->error, "bad YAML: %s", problem);
	}
	return document_blame(loader->document, line, loader->error);
}

static int advance(struct loader *loader)
{
	yaml_event_delete(&loader->event);
	return yaml_parser_parse(&loader->parser, &loader->event) ? 0 : explain_syntax(loader);
}

static int compare_anchors(const void *a, const void *b)
{
	return strcmp(((const struct anchor *)a)->name, ((const struct anchor *)b)->name);
}

static struct anchor *anchor_new(const yaml_char_t *name, const struct node *node)
{
	const size_t size = strlen((const char *)name) + 1;
	struct anchor *anchor = memory_zeroed(1, sizeof(*anchor) + size);

	anchor->node = node;
	memcpy(anchor->name, name, size);
	return anchor;
}

/* A later anchor of the same name replaces the earlier. */
static void anchor_define(struct loader *loader, const yaml_char_t *name, const struct node *node)
{
	struct anchor *anchor = anchor_new(name, node);
	struct anchor **slot = tsearch(anchor, &loader->anchors, compare_anchors);

	if (slot)
		(*slot)->node = node;
	if (!slot || *slot != anchor)
		free(anchor);
}

/* Counts nodes against the limits. */
static const struct node *admit(struct loader *loader, const struct node *node, size_t weight,
				size_t depth)
{
	loader->weight += weight;
	if (depth > MAX_DOCUMENT_DEPTH)
		return REFUSE(loader, "nested deeper than the limit of %d levels",
			      MAX_DOCUMENT_DEPTH);
	if (loader->weight > MAX_DOCUMENT_NODES)
		return REFUSE(loader,
			      "more than the limit of %d keys and values, with aliases expanded; a "
			      "config has at most %d services, %d backends in each and %d in all",
			      MAX_DOCUMENT_NODES, MAX_SERVICES, MAX_SERVICE_BACKENDS, MAX_BACKENDS);
	return node;
}

static const struct node *load_alias(struct loader *loader, size_t depth)
{
	const yaml_char_t *name = loader->event.data.alias.anchor;
	struct anchor *key = anchor_new(name, NULL);
	struct anchor *const *found = tfind(key, &loader->anchors, compare_anchors);
	const struct node *node = found ? (*found)->node : NULL;

	free(key);
	if (!node)
		return REFUSE(loader, "no anchor '&%.80s' comes before this alias", name);
	if (!node->weight)
		return REFUSE(loader, "the alias '*%.80s' lies inside its own anchor", name);
	return admit(loader, node, node->weight, depth + node->height);
}

static struct node *node_new(struct loader *loader, enum node_kind kind, const yaml_char_t *anchor,
			     size_t length)
{
	struct node *node = memory_zeroed(1, sizeof(*node) + length + 1);

	node->kind = kind;
	node->line = loader->event.start_mark.line + 1;
	node->next_owned = loader->document->owned;
	loader->document->owned = node;
	if (anchor)
		anchor_define(loader, anchor, node);
	return node;
}

static const struct node *load_scalar(struct loader *loader, size_t depth)
{
	const char *text = (const char *)loader->event.data.scalar.value;
	const size_t length = loader->event.data.scalar.length;
	const bool is_null = loader->event.data.scalar.plain_implicit &&
			     (!strcmp(text, "~") || !strcasecmp(text, "null"));
	struct node *node;

	if (length >= PATH_MAX)
		return REFUSE(loader, "a value is longer than the limit of %d bytes", PATH_MAX - 1);
	if (strlen(text) != length)
		return REFUSE(loader, "a value holds a NUL character");
	node = node_new(loader, is_null || !length ? NODE_EMPTY : NODE_TEXT,
			loader->event.data.scalar.anchor, length);
	memcpy(node->text, text, length);
	node->weight = 1;
	return admit(loader, node, 1, depth);
}

static const struct node *load_node(struct loader *loader, size_t depth);

static const struct node *load_children(struct loader *loader, struct node *node, size_t depth)
{
	const size_t weight_before = loader->weight;

	if (!admit(loader, node, 1, depth))
		return NULL;
	while (!advance(loader)) {
		const struct node *child;

		if (loader->event.type == YAML_SEQUENCE_END_EVENT ||
		    loader->event.type == YAML_MAPPING_END_EVENT) {
			node->weight = loader->weight - weight_before;
			return node;
		}
		child = load_node(loader, depth + 1);
		if (!child)
			break;
		*ARRAY_APPEND(node->children, node->count) = child;
		node->height = MAX(node->height, child->height + 1);
	}
	return NULL;
}

/* Loads the node that starts with the event in hand. */
static const struct node *load_node(struct loader *loader, size_t depth)
{
	const yaml_event_t *event = &loader->event;

	switch (event->type) {
	case YAML_ALIAS_EVENT:
		return load_alias(loader, depth);
	case YAML_SEQUENCE_START_EVENT:
		return load_children(
			loader, node_new(loader, NODE_LIST, event->data.sequence_start.anchor, 0),
			depth);
	case YAML_MAPPING_START_EVENT:
		return load_children(
			loader, node_new(loader, NODE_MAP, event->data.mapping_start.anchor, 0),
			depth);
	default:
		return load_scalar(loader, depth);
	}
}

/* Empty documents, which a stray `---` makes, are passed over. */
static int load_stream(struct loader *loader)
{
	while (!advance(loader)) {
		const size_t line = loader->event.start_mark.line + 1;
		const struct node *root;

		if (loader->event.type == YAML_STREAM_END_EVENT)
			return 0;
		if (loader->event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		if (advance(loader) || !(root = load_node(loader, 0)))
			break;
		if (root->kind == NODE_EMPTY)
			continue;
		if (loader->document->root) {
			fail(loader->error, "a second YAML document starts here; join the two");
			return document_blame(loader->document, line, loader->error);
		}
		loader->document->root = root;
	}
	return -1;
}

int document_parse(struct document *document, const char *name, const char *text, size_t size,
		   struct error *error)
{
	struct loader loader = { .document = document, .text = text, .size = size, .error = error };
	int status;

	*document = (struct document){ .name = name };
	if (!yaml_parser_initialize(&loader.parser))
		return fail(error, "out of memory");
	yaml_parser_set_input(&loader.parser, feed, &loader);
	status = load_stream(&loader);
	yaml_event_delete(&loader.event);
	yaml_parser_delete(&loader.parser);
	tdestroy(loader.anchors, free);
	return status;
}

void document_free(struct document *document)
{
	while (document->owned) {
		struct node *node = document->owned;

		document->owned = node->next_owned;
		free(node->children);
		free(node);
	}
}
