/* Rank 0's output: OSU's columns, or CSV. */
#include "bench.h"

#include <assert.h>
#include <stdio.h>

enum { FIRST_WIDTH = 10, WIDTH = 20 };

static struct column {
    const char *title;
    double value;
    int decimals;
} columns[12];
static size_t column_count;
static bool titled;

void table_begin(void)
{
    titled = false;
    if (bench.rank != 0 || bench.options.csv)
        return;
    const char *operand = bench.options.operand;
    printf("# %s: %s\n", operand ? operand : bench.benchmark->name, bench.benchmark->summary);
}

void table_column(const char *title, double value, int decimals)
{
    assert(column_count < LENGTH(columns));
    columns[column_count++] = (struct column){title, value, decimals};
}

static void print_text(size_t index, const char *text)
{
    if (bench.options.csv)
        printf("%s%s", index ? "," : "", text);
    else
        printf("%*s", index ? WIDTH : -FIRST_WIDTH, text);
}

static void print_titles(const char *verdict)
{
    char first[32];
    snprintf(first, sizeof first, "%s%s", bench.options.csv ? "" : "# ", columns[0].title);
    for (size_t i = 0; i < column_count; i++)
        print_text(i, i ? columns[i].title : first);
    if (verdict)
        print_text(column_count, "Validation");
    putchar('\n');
}

static void print_values(const char *verdict)
{
    for (size_t i = 0; i < column_count; i++) {
        char text[64];
        if (bench.options.csv && columns[i].decimals)
            snprintf(text, sizeof text, "%g", columns[i].value);
        else
            snprintf(text, sizeof text, "%.*f", columns[i].decimals, columns[i].value);
        print_text(i, text);
    }
    if (verdict)
        print_text(column_count, verdict);
    putchar('\n');
}

void table_row(const char *verdict)
{
    if (bench.rank == 0 && column_count > 0) {
        if (!titled)
            print_titles(verdict);
        titled = true;
        print_values(verdict);
        fflush(stdout);
    }
    column_count = 0;
}
