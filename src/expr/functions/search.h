/* search.h: finding bytes in text, 64 places at a time. Everything is borrowed for the call. */
#pragma once
#include "expr/functions/utf8.h"

#define SEARCH_NOT_FOUND SIZE_MAX

/* The offset of the first occurrence. An empty needle is found at 0. */
size_t search_first(byte_span text, byte_span needle);

/* Drops from `rows` nearly all whose string lacks the needle, and none that has it. Returns how
 * many remain, in no set order. There are at most BATCH_ROWS_MAX, and the needle is not empty. */
size_t search_sift(uint32_t *rows, size_t count, const string_view *strings, byte_span needle);
