/* MPI_Gather, MPI_Scatter and their v forms. */
#include "mpi/coll/arguments.h"

/* `own` is the side with one block, and `all` the root's side with one for each rank. */
static int rooted(enum collective which, const struct side *own, const struct side *all, int root,
                  MPI_Comm handle, MPI_Request *request)
{
    struct comm *comm;
    struct role role;
    struct buffer block, *mine = NULL;
    RESOLVED(blocks);
    TRY(open_collective(handle, request, &comm));
    TRY(resolve_root(comm, root, &role));
    if (role.member && !(role.root && own->base == MPI_IN_PLACE)) {
        TRY(resolve_data(comm, own->base, own->count, own->type, &block));
        mine = &block;
    }
    if (role.root)
        TRY(resolve_blocks(comm, all, comm->peer_count, &blocks));
    if (role.root && mine)
        TRY(check_apart(comm, block, block_at(&blocks.blocks, root)));
    if (which == COLL_GATHER || which == COLL_GATHERV)
        return conclude(coll_gather(comm, which, mine, &blocks.blocks, root), request);
    return conclude(coll_scatter(comm, which, mine, &blocks.blocks, root), request);
}

int PMPI_Gather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    ENTER();
    return rooted(COLL_GATHER, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype), root,
                  comm, BLOCKING);
}
EXPORT(MPI_Gather);

int PMPI_Gather_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                  MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    ENTER();
    return rooted(COLL_GATHER, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype), root,
                  comm, BLOCKING);
}
EXPORT(MPI_Gather_c);

int PMPI_Igather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                 MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return rooted(COLL_GATHER, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype), root,
                  comm, request);
}
EXPORT(MPI_Igather);

int PMPI_Igather_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                   MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return rooted(COLL_GATHER, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype), root,
                  comm, request);
}
EXPORT(MPI_Igather_c);

int PMPI_Gatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                 const int recvcounts[], const int displs[], MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    ENTER();
    return rooted(COLL_GATHERV, EQUAL(sendbuf, sendcount, sendtype),
                  VARYING(recvbuf, recvcounts, displs, recvtype), root, comm, BLOCKING);
}
EXPORT(MPI_Gatherv);

int PMPI_Gatherv_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                   const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype, int root,
                   MPI_Comm comm)
{
    ENTER();
    return rooted(COLL_GATHERV, EQUAL(sendbuf, sendcount, sendtype),
                  VARYING(recvbuf, recvcounts, displs, recvtype), root, comm, BLOCKING);
}
EXPORT(MPI_Gatherv_c);

int PMPI_Igatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                  const int recvcounts[], const int displs[], MPI_Datatype recvtype, int root, MPI_Comm comm,
                  MPI_Request *request)
{
    ENTER();
    return rooted(COLL_GATHERV, EQUAL(sendbuf, sendcount, sendtype),
                  VARYING(recvbuf, recvcounts, displs, recvtype), root, comm, request);
}
EXPORT(MPI_Igatherv);

int PMPI_Igatherv_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                    const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype, int root,
                    MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return rooted(COLL_GATHERV, EQUAL(sendbuf, sendcount, sendtype),
                  VARYING(recvbuf, recvcounts, displs, recvtype), root, comm, request);
}
EXPORT(MPI_Igatherv_c);

int PMPI_Scatter(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                 MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    ENTER();
    return rooted(COLL_SCATTER, EQUAL(recvbuf, recvcount, recvtype), EQUAL(sendbuf, sendcount, sendtype),
                  root, comm, BLOCKING);
}
EXPORT(MPI_Scatter);

int PMPI_Scatter_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                   MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    ENTER();
    return rooted(COLL_SCATTER, EQUAL(recvbuf, recvcount, recvtype), EQUAL(sendbuf, sendcount, sendtype),
                  root, comm, BLOCKING);
}
EXPORT(MPI_Scatter_c);

int PMPI_Iscatter(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                  MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return rooted(COLL_SCATTER, EQUAL(recvbuf, recvcount, recvtype), EQUAL(sendbuf, sendcount, sendtype),
                  root, comm, request);
}
EXPORT(MPI_Iscatter);

int PMPI_Iscatter_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                    MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return rooted(COLL_SCATTER, EQUAL(recvbuf, recvcount, recvtype), EQUAL(sendbuf, sendcount, sendtype),
                  root, comm, request);
}
EXPORT(MPI_Iscatter_c);

int PMPI_Scatterv(const void *sendbuf, const int sendcounts[], const int displs[], MPI_Datatype sendtype,
                  void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    ENTER();
    return rooted(COLL_SCATTERV, EQUAL(recvbuf, recvcount, recvtype),
                  VARYING(sendbuf, sendcounts, displs, sendtype), root, comm, BLOCKING);
}
EXPORT(MPI_Scatterv);

int PMPI_Scatterv_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint displs[],
                    MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                    int root, MPI_Comm comm)
{
    ENTER();
    return rooted(COLL_SCATTERV, EQUAL(recvbuf, recvcount, recvtype),
                  VARYING(sendbuf, sendcounts, displs, sendtype), root, comm, BLOCKING);
}
EXPORT(MPI_Scatterv_c);

int PMPI_Iscatterv(const void *sendbuf, const int sendcounts[], const int displs[], MPI_Datatype sendtype,
                   void *recvbuf, int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                   MPI_Request *request)
{
    ENTER();
    return rooted(COLL_SCATTERV, EQUAL(recvbuf, recvcount, recvtype),
                  VARYING(sendbuf, sendcounts, displs, sendtype), root, comm, request);
}
EXPORT(MPI_Iscatterv);

int PMPI_Iscatterv_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint displs[],
                     MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                     int root, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return rooted(COLL_SCATTERV, EQUAL(recvbuf, recvcount, recvtype),
                  VARYING(sendbuf, sendcounts, displs, sendtype), root, comm, request);
}
EXPORT(MPI_Iscatterv_c);
