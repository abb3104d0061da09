/* Communicators as the MPI layer sees them. */
#ifndef MPI_OBJECT_COMMUNICATOR_H
#define MPI_OBJECT_COMMUNICATOR_H

#include "mpi/call.h"
#include "mpi/handle.h"

/* The neighbours that a topology gives this rank, in the standard's order; some may be MPI_PROC_NULL. */
struct neighbours {
    bool cartesian;
    int source_count, destination_count;
    int *sources, *destinations;
};

struct communicator {
    struct comm comm;
    MPI_Comm handle;
    struct neighbours *neighbours; /* NULL without a topology */
};

extern struct communicator world_communicator, self_communicator;

static inline struct communicator *communicator_of(struct comm *comm)
{
    return container_of(comm, struct communicator, comm);
}

static inline int resolve_comm(MPI_Comm handle, struct comm **comm)
{
    struct communicator *found = likely(handle == MPI_COMM_WORLD) ? &world_communicator
                                 : handle == MPI_COMM_SELF        ? &self_communicator
                                                                  : handle_object(HANDLE_COMM, handle);
    if (unlikely(!found))
        return raise_bad_handle(NULL, HANDLE_COMM, handle);
    *comm = &found->comm;
    return MPI_SUCCESS;
}

/* Called by MPI_Init once the core runs. */
void communicators_start(void);

/* Called first by MPI_Finalize: runs the delete callbacks of MPI_COMM_SELF, then of MPI_COMM_WORLD. */
int communicators_delete_attributes(void);

/* Called last by MPI_Finalize. */
void communicators_stop(void);

#endif
