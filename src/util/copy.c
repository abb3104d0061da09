#include "util/copy.h"

static void copy_with_libc(void *to, const void *from, size_t size)
{
    memcpy(to, from, size);
}

void (*copy_long)(void *to, const void *from, size_t size) = copy_with_libc;
