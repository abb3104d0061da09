/* Allocation that cannot fail: without memory, the job ends with a report. Release with free(). */
#ifndef UTIL_MEMORY_H
#define UTIL_MEMORY_H

#include "util/base.h"
#include <stdlib.h>

__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size); /* zeroed */
__attribute__((returns_nonnull)) void *allocate_raw(size_t size);
__attribute__((returns_nonnull)) void *allocate_aligned(size_t size, size_t alignment);
__attribute__((returns_nonnull)) void *reallocate(void *old, size_t count, size_t size);
__attribute__((returns_nonnull)) void *duplicate(const void *bytes, size_t size);

#endif
