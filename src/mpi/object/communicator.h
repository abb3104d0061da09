/* Communicators as the MPI layer sees them. */
#ifndef MPI_OBJECT_COMMUNICATOR_H
#define MPI_OBJECT_COMMUNICATOR_H

#include "mpi/call.h"
#include "mpi/handle.h"
#include "mpi/object/attribute.h"
#include "mpi/object/group.h"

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
    struct group *local, *remote;  /* one and the same in an intracommunicator */
    /* An intercommunicator's two groups, one after the other, as an intracommunicator with no handle. */
    struct communicator *whole;
    MPI_Errhandler errhandler;
    bool errhandler_chosen; /* by MPI_Comm_set_errhandler */
    struct attributes attributes;
    struct topology *topology;
    unsigned assertions; /* a bit for each mpi_assert_ hint that is true */
    bool named;          /* if not, `name` is only a description for reports */
    char name[MPI_MAX_OBJECT_NAME];
};

extern struct communicator world_communicator, self_communicator;

static inline struct communicator *communicator_of(struct comm *comm)
{
    return container_of(comm, struct communicator, comm);
}

/* NULL for a null, freed or invalid handle. */
static inline struct communicator *communicator_find(MPI_Comm handle)
{
    return likely(handle == MPI_COMM_WORLD) ? &world_communicator
           : handle == MPI_COMM_SELF        ? &self_communicator
                                            : handle_object(HANDLE_COMM, handle);
}

static inline int resolve_comm(MPI_Comm handle, struct comm **comm)
{
    struct communicator *found = communicator_find(handle);
    *comm = found ? &found->comm : NULL;
    return likely(found) ? MPI_SUCCESS : raise_bad_handle(NULL, HANDLE_COMM, handle);
}

/* The same for a call that takes only one kind of communicator. */
int resolve_intracomm(MPI_Comm handle, struct comm **comm);
int resolve_intercomm(MPI_Comm handle, struct comm **comm);

static inline struct attribute_owner comm_as_owner(struct comm *comm)
{
    struct communicator *communicator = communicator_of(comm);
    return (struct attribute_owner){HANDLE_COMM, communicator->handle, &communicator->attributes, comm};
}

/* Whose handler takes an error raised on `comm`, which may be NULL. */
struct communicator *error_owner(struct comm *comm);

/* Called by MPI_Init once the core runs. */
void communicators_start(void);

/* Called first by MPI_Finalize: runs the delete callbacks of MPI_COMM_SELF, then of MPI_COMM_WORLD. */
int communicators_delete_attributes(void);

/* Called last by MPI_Finalize. */
void communicators_stop(void);

#endif
