/* What the libFuzzer targets share. */
#ifndef FUZZ_H
#define FUZZ_H

#include "util/memory.h"
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input as a string that the caller frees. */
static inline char *as_text(const uint8_t *data, size_t size)
{
    return memcpy(allocate(size + 1, 1), data, size);
}

/* Cuts `text` at each `separator` into at most `most` parts, followed by NULL. Returns how many. */
static inline int cut_up(char *text, const char *separator, char **parts, int most)
{
    int count = 0;
    while (text && count < most)
        parts[count++] = strsep(&text, separator);
    parts[count] = NULL;
    return count;
}

#endif
