/* A string that grows. Start from {0}; `chars` is NULL until something is added, and the owner frees it. */
#ifndef UTIL_TEXT_H
#define UTIL_TEXT_H

#include "util/base.h"

struct text {
    char *chars;
    size_t length, capacity;
};

PRINTF_LIKE(2) void text_add(struct text *text, const char *format, ...);

/* Adds `string` as a JSON string, with its quotes. */
void text_add_json(struct text *text, const char *string);

/* Adds ascending numbers as ranges, "0-3, 7, 9-10", ending in "..." after `most` ranges. */
void text_add_ranges(struct text *text, const int *numbers, size_t count, size_t most);

#endif
