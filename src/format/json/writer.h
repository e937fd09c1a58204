/* writer.h: values and trees as JSON text. Numbers keep every digit, and what JSON has no type for
 * is a string. Everything is borrowed for the call. */
#pragma once
#include "base/text.h"
#include "format/json/document.h"
#include "vector/value.h"

void json_write_string(text_builder *out, const char *bytes, size_t length);
/* Without white space. */
void json_write_tree(text_builder *out, const json_node *root);
/* With a line for each member and element. */
void json_write_indented(text_builder *out, const json_node *root);

/* Lists and tuples are arrays. Structs and maps are objects, whose keys are text. The parser reads
 * the values that are JSON already, and fails if one is malformed. */
MUST_USE volley_status json_write_value(text_builder *out, const value *item, json_parser *parser,
                                        volley_error *err);
