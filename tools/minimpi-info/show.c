/* Writes nested values to standard output, as JSON or as indented text. */
#include "info.h"

#include <stdio.h>
#include <stdlib.h>

#define VALUE_COLUMN 30

bool as_json;

static struct level {
    char closer;
    bool has_items;
    int indent;
} levels[8];
static int depth;

static void print_json(const char *string)
{
    struct text text = {0};
    text_add_json(&text, string);
    fputs(text.chars, stdout);
    free(text.chars);
}

static void begin_item(const char *key, bool has_value)
{
    struct level *level = &levels[depth];
    if (as_json) {
        if (depth)
            printf("%s\n%*s", level->has_items ? "," : "", 2 * depth, "");
        if (key) {
            print_json(key);
            printf(": ");
        }
    } else if (has_value) {
        printf("%*s%-*s%s", level->indent, "", key ? VALUE_COLUMN - level->indent : 0, key ? key : "",
               key ? " " : "");
    } else if (key) {
        printf("%s%*s%s\n", depth == 1 ? "\n" : "", level->indent, "", key);
    } else if (level->has_items) {
        printf("\n");
    }
    level->has_items = true;
}

void show_begin(const char *key, char bracket)
{
    begin_item(key, false);
    if (as_json)
        putchar(bracket);
    int indent = levels[depth].indent + (key ? 2 : 0);
    levels[++depth] = (struct level){bracket == '{' ? '}' : ']', .indent = indent};
}

void show_end(void)
{
    char closer = levels[depth--].closer;
    if (as_json)
        printf("\n%*s%c%s", 2 * depth, "", closer, depth ? "" : "\n");
    fflush(stdout);
}

void show_end_all(void)
{
    while (depth)
        show_end();
}

void show_string(const char *key, const char *value)
{
    if (!as_json && !*value)
        return;
    begin_item(key, true);
    if (as_json)
        print_json(value);
    else
        puts(value);
}

void show_number(const char *key, double value)
{
    begin_item(key, true);
    printf("%.7g%s", value, as_json ? "" : "\n");
}

void show_flag(const char *key, bool value)
{
    begin_item(key, true);
    fputs(as_json ? (value ? "true" : "false") : (value ? "yes\n" : "no\n"), stdout);
}
