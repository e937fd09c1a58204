/* radix.h: the digits of a number in any base. Keeps no state. */
#pragma once
#include "expr/functions/utf8.h"

#define RADIX_DIGITS "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
enum { RADIX_MAX = 36, RADIX_DIGITS_MAX = 128 };

/* The result lies at the end of `room`. */
static inline byte_span radix_format(char room[RADIX_DIGITS_MAX], uint128 number, unsigned radix,
                                     bool is_upper) {
    char *end = room + RADIX_DIGITS_MAX, *start = end;
    do {
        uint128 rest = number >> 64 ? number / radix : (uint64_t)number / radix;
        *--start = (char)(RADIX_DIGITS[number - rest * radix] | (is_upper ? 0 : 0x20));
        number = rest;
    } while (number);
    return (byte_span){start, (size_t)(end - start)};
}
