/* The standard's portable representation: big-endian, with fixed sizes, no padding, and IEEE numbers. */
#ifndef TYPE_EXTERNAL32_H
#define TYPE_EXTERNAL32_H

#include "type/datatype.h"

/* Of one value. */
int64_t external32_size(const struct datatype *type);

/* These convert `count` values, and return false if an integer did not fit its new size. */
bool external32_pack(const struct datatype *type, const void *base, size_t count, void *external);
bool external32_unpack(const struct datatype *type, void *base, size_t count, const void *external);

#endif
