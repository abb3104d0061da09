/* Handles for the objects that a program creates. They are small integers, like the predefined ones, so a bad
 * one is caught without being followed, and toint and fromint are casts. */
#ifndef MPI_HANDLE_H
#define MPI_HANDLE_H

#include "core/comm.h"

enum handle_kind {
    HANDLE_COMM,
    HANDLE_GROUP,
    HANDLE_TYPE,
    HANDLE_OP,
    HANDLE_INFO,
    HANDLE_ERRHANDLER,
    HANDLE_KEYVAL,
    HANDLE_MESSAGE,
    HANDLE_PERSISTENT,
    HANDLE_REQUEST,
    HANDLE_KINDS
};

enum { HANDLE_FIRST = 0x1000, HANDLE_KIND_BITS = 4 };

struct handle_table {
    void **objects;
    uint32_t *unused; /* a stack of indexes to give out again */
    uint32_t count, capacity, unused_count;
};

extern struct handle_table handle_tables[HANDLE_KINDS];

static inline void *handle_make(enum handle_kind kind, uint32_t index)
{
    return (void *)(HANDLE_FIRST + ((uintptr_t)index << HANDLE_KIND_BITS) + kind);
}

/* Larger than any real index unless the handle is of this kind. */
static inline uintptr_t handle_index(enum handle_kind kind, const void *handle)
{
    uintptr_t value = (uintptr_t)handle - HANDLE_FIRST - kind;
    return value >> HANDLE_KIND_BITS | value << (8 * sizeof value - HANDLE_KIND_BITS);
}

/* NULL for a predefined, freed or invalid handle. */
static inline void *handle_object(enum handle_kind kind, const void *handle)
{
    uintptr_t index = handle_index(kind, handle);
    return index < handle_tables[kind].count ? handle_tables[kind].objects[index] : NULL;
}

static inline int handle_to_int(const void *handle)
{
    return (int)(intptr_t)handle;
}

static inline void *handle_from_int(int number)
{
    return (void *)(intptr_t)number;
}

void *handle_new(enum handle_kind kind, void *object);
/* For an object that is not ready: make its handle with NULL, and give the object here. */
void handle_attach(enum handle_kind kind, const void *handle, void *object);
void handle_free(enum handle_kind kind, const void *handle);

/* Raises the kind's error class, saying whether the handle is null, freed, of another kind, or from another
 * MPI's header. */
COLD int explain_bad_handle(struct comm *comm, enum handle_kind kind, const void *handle);
#define raise_bad_handle(...) surely_an_error(explain_bad_handle(__VA_ARGS__))

#endif
