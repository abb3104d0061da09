/* Loads an optional library when it is first needed. It is never unloaded. */
#ifndef UTIL_LOAD_H
#define UTIL_LOAD_H

#include "util/report.h"

struct symbol {
    const char *name;
    const char *version; /* NULL for the default one */
    void *pointer;       /* the address of the function pointer to set */
    bool optional;       /* if absent, the pointer is set to NULL */
};

/* `remedy` tells the user what to install, and is passed on in `why`. */
bool load_library(const char *soname, const struct symbol *symbols, size_t count, const char *remedy,
                  struct reason *why);

#endif
