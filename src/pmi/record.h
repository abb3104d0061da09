/* Everything that ranks publish is a record: a title line, then "key=value" lines. It is text so that any
 * version on any architecture can read it. These functions do no I/O, and accept any string. */
#ifndef PMI_RECORD_H
#define PMI_RECORD_H

#include "core/job.h"
#include "util/text.h"

#define KEY_MAX 64

/* Returned by value, so that a look-up can stand in an expression. */
struct value {
    char chars[2 * ADDRESS_MAX + 8];
};

/* Control characters in the value become '?'. */
PRINTF_LIKE(3) void record_add(struct text *record, const char *key, const char *format, ...);

/* Where the value starts, or NULL. It ends with its line. `record` may be NULL. */
const char *record_find(const char *record, const char *key);

/* Empty if the key is absent, and cut short if it does not fit. */
struct value record_get(const char *record, const char *key);

bool record_says(const char *record, const char *key, const char *value);

/* Writes 2 * size digits and a NUL. */
void hex_write(char *digits, const void *bytes, size_t size);

bool hex_read(const char *digits, void *bytes, size_t size);

/* Adds numbers from 0 to MAX_RANKS in a form whose length does not grow with a block or cyclic layout. */
void numbers_write(struct text *text, const int *numbers, int count);

/* False unless `text` holds exactly `count` numbers, each below `limit`. */
bool numbers_read(const char *text, int *numbers, int count, int limit);

#endif
