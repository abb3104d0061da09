/* MPI_Barrier and MPI_Bcast. */
#include "mpi/coll/arguments.h"

static inline int barrier(MPI_Comm handle, MPI_Request *request)
{
    struct comm *comm;
    TRY(open_collective(handle, request, &comm));
    return conclude_meeting(comm, coll_barrier(comm), request);
}

static int bcast(void *base, MPI_Count count, MPI_Datatype type, int root, MPI_Comm handle,
                 MPI_Request *request)
{
    struct comm *comm;
    struct role role;
    struct buffer data;
    TRY(open_collective(handle, request, &comm));
    TRY(resolve_root(comm, root, &role));
    if (role.root || role.member)
        TRY(resolve_data(comm, base, count, type, &data));
    return conclude(coll_bcast(comm, &data, root), request);
}

int PMPI_Barrier(MPI_Comm comm)
{
    ENTER();
    return barrier(comm, BLOCKING);
}
EXPORT(MPI_Barrier);

int PMPI_Ibarrier(MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return barrier(comm, request);
}
EXPORT(MPI_Ibarrier);

int PMPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm)
{
    ENTER();
    return bcast(buffer, count, datatype, root, comm, BLOCKING);
}
EXPORT(MPI_Bcast);

int PMPI_Bcast_c(void *buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm)
{
    ENTER();
    return bcast(buffer, count, datatype, root, comm, BLOCKING);
}
EXPORT(MPI_Bcast_c);

int PMPI_Ibcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return bcast(buffer, count, datatype, root, comm, request);
}
EXPORT(MPI_Ibcast);

int PMPI_Ibcast_c(void *buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm,
                  MPI_Request *request)
{
    ENTER();
    return bcast(buffer, count, datatype, root, comm, request);
}
EXPORT(MPI_Ibcast_c);
