/* display.h: text for a terminal, where data must not move the cursor or change colours.
 * Thread-safe; owns nothing. */
#pragma once
#include "base/text.h"

/* Appends `bytes` with control characters and invalid UTF-8 escaped, and returns how many terminal
 * columns they take. Text wider than `width_max` is cut there, and "..." follows it. */
size_t display_append(text_builder *text, const char *bytes, size_t length, size_t width_max);
