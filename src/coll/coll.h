/* Collective operations, on top of the core. Each begins a task: wait for the request, then free it. */
#ifndef COLL_COLL_H
#define COLL_COLL_H

#include "core/core.h"
#include "type/operator.h"

/* For the library's own use, on intracommunicators. `all` has room for `size` bytes from each rank. */
struct request *coll_barrier(struct comm *comm);
struct request *coll_bcast_bytes(struct comm *comm, void *bytes, size_t size, int root);
struct request *coll_allgather_bytes(struct comm *comm, const void *mine, void *all, size_t size);
/* From and to rank r go sizes[r] bytes, packed one rank after another. */
struct request *coll_alltoallv_bytes(struct comm *comm, const void *out, const size_t *out_sizes, void *in,
                                     const size_t *in_sizes);

/* The barrier of MPI_Finalize, which does not match an MPI_Barrier. */
struct request *coll_finalize(struct comm *world);

/* Frees comm->coll. Local: it never waits for another rank. */
void coll_forget(struct comm *comm);

/* "MPI_Bcast", for a message's label. */
const char *coll_name(uint32_t label);

#endif
