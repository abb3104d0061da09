#include "util/memory.h"

#include "util/report.h"
#include <string.h>

static void *checked(void *memory, size_t count, size_t size)
{
    if (!memory)
        fatal("out of memory: cannot allocate %.0f bytes.\n"
              "Give the job more memory (see ulimit -v), or run fewer ranks on this host.",
              (double)count * (double)size);
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)), count, size);
}

void *allocate_raw(size_t size)
{
    return checked(malloc(MAX(size, 1)), 1, size);
}

void *allocate_aligned(size_t size, size_t alignment)
{
    return checked(aligned_alloc(alignment, roundup(size, alignment)), 1, size);
}

void *reallocate(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, MAX(count, 1), MAX(size, 1)), count, size);
}

void *duplicate(const void *bytes, size_t size)
{
    void *copy = allocate_raw(size);
    return size ? memcpy(copy, bytes, size) : copy;
}
