#include "pmi/record.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void record_add(struct text *record, const char *key, const char *format, ...)
{
    struct value value;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value.chars, sizeof value.chars, format, arguments);
    va_end(arguments);
    for (char *c = value.chars; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = '?';
    text_add(record, "%s=%s\n", key, value.chars);
}

const char *record_find(const char *record, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = record; line && (line = strchr(line, '\n'));)
        if (*++line == *key && strncmp(line, key, length) == 0 && line[length] == '=')
            return line + length + 1;
    return NULL;
}

struct value record_get(const char *record, const char *key)
{
    struct value value;
    const char *found = record_find(record, key);
    size_t length = found ? MIN(strcspn(found, "\n"), sizeof value.chars - 1) : 0;
    memcpy(value.chars, found ? found : "", length);
    value.chars[length] = '\0';
    return value;
}

bool record_says(const char *record, const char *key, const char *value)
{
    return strcmp(record_get(record, key).chars, value) == 0;
}

static const char hex_digits[] = "0123456789abcdef";

void hex_write(char *digits, const void *bytes, size_t size)
{
    for (const unsigned char *byte = bytes; size--; byte++) {
        *digits++ = hex_digits[*byte / 16];
        *digits++ = hex_digits[*byte % 16];
    }
    *digits = '\0';
}

static int digit_value(char digit)
{
    return digit >= '0' && digit <= '9' ? digit - '0' : digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

bool hex_read(const char *digits, void *bytes, size_t size)
{
    for (unsigned char *byte = bytes; size--; byte++, digits += 2) {
        if (digit_value(digits[0]) < 0 || digit_value(digits[1]) < 0)
            return false;
        *byte = 16 * digit_value(digits[0]) + digit_value(digits[1]);
    }
    return true;
}

/* A block is "first:steps:width:repeats,". It counts up from `first` in `steps` steps, giving each number
 * `width` times, and all that `repeats` times: 0 0 1 1 0 0 1 1 is "0:2:2:2,". */
enum { FIRST, STEPS, WIDTH, REPEATS, BLOCK_PARTS };

static bool all_equal(const int *numbers, int count, int value)
{
    while (count && numbers[count - 1] == value)
        count--;
    return count == 0;
}

void numbers_write(struct text *text, const int *numbers, int count)
{
    while (count) {
        int first = numbers[0], width = 1, steps = 1, repeats = 1;
        while (width < count && numbers[width] == first)
            width++;
        while ((steps + 1) * width <= count && all_equal(numbers + steps * width, width, first + steps))
            steps++;
        int period = steps * width;
        while ((repeats + 1) * period <= count &&
               memcmp(numbers, numbers + repeats * period, period * sizeof *numbers) == 0)
            repeats++;
        text_add(text, "%d:%d:%d:%d,", first, steps, width, repeats);
        numbers += repeats * period;
        count -= repeats * period;
    }
}

bool numbers_read(const char *text, int *numbers, int count, int limit)
{
    while (text && count) {
        int64_t block[BLOCK_PARTS];
        for (int part = 0; part < BLOCK_PARTS; part++) {
            char *end;
            block[part] = strtoll(text, &end, 10);
            if (end == text || *end != (part == REPEATS ? ',' : ':') || block[part] < (part != FIRST) ||
                block[part] > MAX_RANKS)
                return false;
            text = end + 1;
        }
        int64_t total = block[STEPS] * block[WIDTH] * block[REPEATS];
        if (total > count || block[FIRST] + block[STEPS] > limit)
            return false;
        for (int i = 0; i < total; i++)
            *numbers++ = (int)(block[FIRST] + i / block[WIDTH] % block[STEPS]);
        count -= (int)total;
    }
    return text && (*text == '\n' || !*text);
}
