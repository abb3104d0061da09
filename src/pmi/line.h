/* The text of the PMI-1 wire protocol: lines of "name=value" words. These functions do no I/O. */
#ifndef PMI_LINE_H
#define PMI_LINE_H

#include "util/base.h"

/* Where the value of the word `name` starts, or NULL; its length goes to `length`. */
const char *line_value(const char *line, const char *name, size_t *length);

bool line_says(const char *line, const char *name, const char *value);

/* `fallback` if the word is absent or is not an int. */
int line_number(const char *line, const char *name, int fallback);

/* Spells any text with the characters that every PMI server keeps. The caller frees the result. */
char *line_escape(const char *text);

/* Undoes line_escape() in place, and leaves alone what that cannot have made. */
void line_unescape(char *text);

#endif
