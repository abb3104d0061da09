/* Where a value's bytes lie, in the order in which they are packed: a tree whose leaves are runs of bytes.
 * It is flattened as it is built, so that it says as little as it can of how the type was put together. */
#ifndef TYPE_LAYOUT_H
#define TYPE_LAYOUT_H

#include "util/base.h"

/* Offsets and strides wrap around, as addresses do. A piece owns a reference to its shape. */
struct piece {
    uintptr_t offset;
    int64_t size;        /* packed */
    struct shape *shape; /* NULL for one run */
};

/* A list of `count` pieces, or one piece `count` times. None is empty. Shared, so never changed. */
struct shape {
    size_t references;
    int64_t count;
    int64_t *starts;  /* of a list: each piece's packed offset, then the total; NULL for a repeat */
    uintptr_t stride; /* of a repeat */
    struct piece pieces[];
};

/* A list being built. Start from {0}. */
struct piece_list {
    struct piece *pieces;
    size_t count, capacity;
};

struct piece piece_hold(struct piece piece);
void piece_release(struct piece piece);

/* These take over the reference in `piece`. The caller has checked that the sizes fit. */
struct piece piece_repeat(struct piece piece, int64_t count, uintptr_t stride);
void piece_append(struct piece_list *list, struct piece piece);

/* Uses up the list. */
struct piece piece_join(struct piece_list *list);

#endif
