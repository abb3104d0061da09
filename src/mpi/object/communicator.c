#include "mpi/object/communicator.h"

#include "coll/coll.h"
#include "mpi/object/errhandler.h"
#include "util/memory.h"

struct communicator world_communicator, self_communicator = {.errhandler = MPI_ERRORS_ARE_FATAL};

static void start_predefined(struct communicator *communicator, MPI_Comm handle, const char *name,
                             uint64_t context, int first, int size)
{
    struct group *group = group_new(size);
    for (int i = 0; i < size; i++)
        group_add(group, first + i);
    *communicator = (struct communicator){.comm = {.context = context,
                                                   .rank = group->rank,
                                                   .size = size,
                                                   .members = group->members,
                                                   .peer_count = size,
                                                   .peers = group->members,
                                                   .name = name,
                                                   .references = 1},
                                          .handle = handle,
                                          .local = group,
                                          .remote = group,
                                          .errhandler = MPI_ERRORS_ARE_FATAL};
}

void communicators_start(void)
{
    start_predefined(&world_communicator, MPI_COMM_WORLD, "MPI_COMM_WORLD", WORLD_CONTEXT, 0,
                     core_job()->size);
    start_predefined(&self_communicator, MPI_COMM_SELF, "MPI_COMM_SELF", SELF_CONTEXT, core_job()->rank, 1);
}

int communicators_delete_attributes(void)
{
    TRY(attributes_delete_all(comm_as_owner(&self_communicator.comm)));
    return attributes_delete_all(comm_as_owner(&world_communicator.comm));
}

void communicators_stop(void)
{
    coll_forget(&world_communicator.comm);
    coll_forget(&self_communicator.comm);
}

int PMPI_Comm_rank(MPI_Comm handle, int *rank)
{
    ENTER();
    struct comm *comm;
    TRY(resolve_comm(handle, &comm));
    TRY(check_pointer(comm, rank, "rank"));
    *rank = comm->rank;
    return MPI_SUCCESS;
}
EXPORT(MPI_Comm_rank);

int PMPI_Comm_size(MPI_Comm handle, int *size)
{
    ENTER();
    struct comm *comm;
    TRY(resolve_comm(handle, &comm));
    TRY(check_pointer(comm, size, "size"));
    *size = comm->size;
    return MPI_SUCCESS;
}
EXPORT(MPI_Comm_size);
