#include "util/load.h"

#include <dlfcn.h>
#include <string.h>

bool load_library(const char *soname, const struct symbol *symbols, size_t count, const char *remedy,
                  struct reason *why)
{
    void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return because(why, remedy, "%s", dlerror());
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        void *found =
            symbol->version ? dlvsym(library, symbol->name, symbol->version) : dlsym(library, symbol->name);
        if (!found && !symbol->optional)
            return because(why, remedy, "%s lacks %s", soname, symbol->name);
        memcpy(symbol->pointer, &found, sizeof found);
    }
    return true;
}
