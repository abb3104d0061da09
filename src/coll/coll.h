/* Collective operations, on top of the core. Each returns a request: wait for it, then free it.
 * The structs and arrays that describe the arguments are needed only until the function returns. */
#ifndef COLL_COLL_H
#define COLL_COLL_H

#include "core/core.h"
#include "type/operator.h"

enum collective {
    COLL_BARRIER = 1,
    COLL_BCAST,
    COLL_GATHER,
    COLL_GATHERV,
    COLL_SCATTER,
    COLL_SCATTERV,
    COLL_ALLGATHER,
    COLL_ALLGATHERV,
    COLL_ALLTOALL,
    COLL_ALLTOALLV,
    COLL_ALLTOALLW,
    COLL_REDUCE,
    COLL_ALLREDUCE,
    COLL_REDUCE_SCATTER,
    COLL_REDUCE_SCATTER_BLOCK,
    COLL_SCAN,
    COLL_EXSCAN,
    COLL_NEIGHBOR_ALLGATHER,
    COLL_NEIGHBOR_ALLGATHERV,
    COLL_NEIGHBOR_ALLTOALL,
    COLL_NEIGHBOR_ALLTOALLV,
    COLL_NEIGHBOR_ALLTOALLW,
    COLL_FINALIZE,
    COLL_BOARD_SETUP,
    COLL_OUT_OF_STEP, /* stands for a call with another sequence number */
    COLL_COUNT
};

/* One buffer for each rank: those in `each`, or if that is NULL copies of `first`, `stride` bytes apart. */
struct blocks {
    struct buffer first;
    int64_t stride;
    const struct buffer *each;
};

/* Not plain pointer arithmetic, because `base` may be MPI_BOTTOM. */
static inline char *displaced(const void *base, int64_t index, int64_t stride)
{
    return (char *)((uintptr_t)base + (uintptr_t)index * (uintptr_t)stride);
}

/* Blocks of `count` values each, side by side. Neighbouring blocks can be joined by adding their sizes. */
static inline struct blocks blocks_of(const void *base, size_t count, struct datatype *type)
{
    struct buffer first = type->dense ? buffer_of(base, count, type)
                                      : (struct buffer){(char *)base, count * (size_t)type->size, type};
    return (struct blocks){first, (int64_t)count * type->extent, NULL};
}

static inline struct buffer block_at(const struct blocks *blocks, size_t index)
{
    if (blocks->each)
        return blocks->each[index];
    struct buffer block = blocks->first;
    block.base = displaced(block.base, (int64_t)index, blocks->stride);
    return block;
}

/* What a reduction works on. In place, `in` is `out`. */
struct operands {
    const void *in;
    void *out;
    size_t count; /* of values in `in` */
    struct reduction reduction;
};

/* These take intercommunicators too, with roots as in MPI. NULL for `mine` or `out` means MPI_IN_PLACE.
 * Arguments that MPI calls not significant on this rank are not read. */
struct request *coll_barrier(struct comm *comm);
struct request *coll_bcast(struct comm *comm, const struct buffer *data, int root);
struct request *coll_gather(struct comm *comm, enum collective which, const struct buffer *mine,
                            const struct blocks *all, int root);
struct request *coll_scatter(struct comm *comm, enum collective which, const struct buffer *mine,
                             const struct blocks *all, int root);
struct request *coll_allgather(struct comm *comm, enum collective which, const struct buffer *mine,
                               const struct blocks *all);
struct request *coll_alltoall(struct comm *comm, enum collective which, const struct blocks *out,
                              const struct blocks *in);
struct request *coll_reduce(struct comm *comm, const struct operands *operands, int root);
struct request *coll_allreduce(struct comm *comm, const struct operands *operands);
/* Rank r gets values starts[r] up to starts[r + 1], or with NULL an equal share. */
struct request *coll_reduce_scatter(struct comm *comm, const struct operands *operands, const size_t *starts);

/* For intracommunicators. */
struct request *coll_scan(struct comm *comm, enum collective which, const struct operands *operands);

/* The ranks on one side of a neighbourhood exchange, some perhaps MPI_PROC_NULL, and a block for each. */
struct edges {
    int count;
    const int *ranks;
    struct blocks blocks;
};

struct request *coll_neighbours(struct comm *comm, enum collective which, const struct edges *out,
                                const struct edges *in, bool cartesian);

/* For the library's own use, on intracommunicators. `all` has room for `size` bytes from each rank. */
struct request *coll_bcast_bytes(struct comm *comm, void *bytes, size_t size, int root);
struct request *coll_allgather_bytes(struct comm *comm, const void *mine, void *all, size_t size);

/* The barrier of MPI_Finalize, which does not match an MPI_Barrier. */
struct request *coll_finalize(struct comm *world);

/* Optional, before a collective. If `blocking`, the caller will wait for it at once, so the function that
 * begins it may linger. `alarm` hears of a disagreement as soon as this rank finds one, and may end the job;
 * otherwise the ranks that this one warns could end it first, with less to say. */
typedef void coll_alarm(struct comm *comm, int error, const char *detail);
void coll_prepare(struct comm *comm, bool blocking, coll_alarm *alarm);

/* To be called after a blocking collective that no rank leaves before all have entered it. Now and then this
 * waits for the node's other ranks, to set up memory that they share. */
void coll_met(struct comm *comm);

/* Frees comm->coll. Local: it never waits for another rank. */
void coll_forget(struct comm *comm);

/* "MPI_Bcast", for a message's label. */
const char *coll_name(uint32_t label);

#endif
