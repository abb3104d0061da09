/* Datatypes: where the bytes of a value lie in memory. Knows nothing of handles or ranks. */
#ifndef TYPE_DATATYPE_H
#define TYPE_DATATYPE_H

#include "util/base.h"
#include <mpi.h>

struct datatype {
    int64_t size; /* of one value, packed */
    int64_t lb, extent, true_lb, true_extent;
    bool dense; /* any number of values are one run of bytes, in order, from true_lb */
    bool committed;
    bool has_long_double;
    size_t references;
};

/* Predefined types are counted too, but never reach 0. */
static inline void type_hold(struct datatype *type)
{
    type->references++;
}

void type_release(struct datatype *type);

/* NULL unless `handle` is a predefined type. */
struct datatype *type_predefined(MPI_Datatype handle);

/* Move bytes `offset` to `offset + size` of the packed form of the values at `base`, which may be NULL
 * (MPI_BOTTOM). The cost does not grow with `offset`. */
void type_pack(const struct datatype *type, const void *base, size_t offset, void *packed, size_t size);
void type_unpack(const struct datatype *type, void *base, size_t offset, const void *packed, size_t size);

#endif
