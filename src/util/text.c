#include "util/text.h"

#include "util/memory.h"
#include <stdarg.h>
#include <stdio.h>

void text_add(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t needed = text->length + vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    if (needed > text->capacity) {
        text->capacity = 2 * needed;
        text->chars = reallocate(text->chars, text->capacity, 1);
    }
    va_start(arguments, format);
    text->length += vsnprintf(text->chars + text->length, text->capacity - text->length, format, arguments);
    va_end(arguments);
}

void text_add_json(struct text *text, const char *string)
{
    text_add(text, "\"");
    for (const unsigned char *c = (const unsigned char *)string; *c; c++)
        text_add(text, *c < ' ' ? "\\u%04x" : *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
    text_add(text, "\"");
}

void text_add_ranges(struct text *text, const int *numbers, size_t count, size_t most)
{
    for (size_t first = 0, last; first < count; first = last + 1) {
        const char *separator = first ? ", " : "";
        if (most-- == 0) {
            text_add(text, "%s...", separator);
            return;
        }
        for (last = first; last + 1 < count && numbers[last + 1] == numbers[last] + 1;)
            last++;
        text_add(text, "%s%d", separator, numbers[first]);
        if (last > first)
            text_add(text, "-%d", numbers[last]);
    }
}
