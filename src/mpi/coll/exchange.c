/* MPI_Allgather, MPI_Alltoall and their v and w forms. */
#include "mpi/coll/arguments.h"

static int allgather(enum collective which, const struct side *send, const struct side *receive,
                     MPI_Comm handle, MPI_Request *request)
{
    struct comm *comm;
    struct buffer mine;
    RESOLVED(all);
    TRY(open_collective(handle, request, &comm));
    TRY(resolve_blocks(comm, receive, comm->peer_count, &all));
    if (is_in_place(comm, send->base))
        return conclude_meeting(comm, coll_allgather(comm, which, NULL, &all.blocks), request);
    TRY(resolve_data(comm, send->base, send->count, send->type, &mine));
    if (!comm->inter)
        TRY(check_apart(comm, mine, block_at(&all.blocks, comm->rank)));
    return conclude_meeting(comm, coll_allgather(comm, which, &mine, &all.blocks), request);
}

static int alltoall(enum collective which, const struct side *send, const struct side *receive,
                    MPI_Comm handle, MPI_Request *request)
{
    struct comm *comm;
    RESOLVED(out);
    RESOLVED(in);
    TRY(open_collective(handle, request, &comm));
    TRY(resolve_blocks(comm, receive, comm->peer_count, &in));
    if (is_in_place(comm, send->base))
        return conclude_meeting(comm, coll_alltoall(comm, which, NULL, &in.blocks), request);
    TRY(resolve_blocks(comm, send, comm->peer_count, &out));
    if (!comm->inter)
        TRY(check_apart(comm, block_at(&out.blocks, comm->rank), block_at(&in.blocks, comm->rank)));
    return conclude_meeting(comm, coll_alltoall(comm, which, &out.blocks, &in.blocks), request);
}

int PMPI_Allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                   MPI_Datatype recvtype, MPI_Comm comm)
{
    ENTER();
    return allgather(COLL_ALLGATHER, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype),
                     comm, BLOCKING);
}
EXPORT(MPI_Allgather);

int PMPI_Allgather_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    ENTER();
    return allgather(COLL_ALLGATHER, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype),
                     comm, BLOCKING);
}
EXPORT(MPI_Allgather_c);

int PMPI_Iallgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                    MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return allgather(COLL_ALLGATHER, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype),
                     comm, request);
}
EXPORT(MPI_Iallgather);

int PMPI_Iallgather_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                      MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return allgather(COLL_ALLGATHER, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype),
                     comm, request);
}
EXPORT(MPI_Iallgather_c);

int PMPI_Allgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                    const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm)
{
    ENTER();
    return allgather(COLL_ALLGATHERV, EQUAL(sendbuf, sendcount, sendtype),
                     VARYING(recvbuf, recvcounts, displs, recvtype), comm, BLOCKING);
}
EXPORT(MPI_Allgatherv);

int PMPI_Allgatherv_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                      const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
                      MPI_Comm comm)
{
    ENTER();
    return allgather(COLL_ALLGATHERV, EQUAL(sendbuf, sendcount, sendtype),
                     VARYING(recvbuf, recvcounts, displs, recvtype), comm, BLOCKING);
}
EXPORT(MPI_Allgatherv_c);

int PMPI_Iallgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                     const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm,
                     MPI_Request *request)
{
    ENTER();
    return allgather(COLL_ALLGATHERV, EQUAL(sendbuf, sendcount, sendtype),
                     VARYING(recvbuf, recvcounts, displs, recvtype), comm, request);
}
EXPORT(MPI_Iallgatherv);

int PMPI_Iallgatherv_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                       const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
                       MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return allgather(COLL_ALLGATHERV, EQUAL(sendbuf, sendcount, sendtype),
                     VARYING(recvbuf, recvcounts, displs, recvtype), comm, request);
}
EXPORT(MPI_Iallgatherv_c);

int PMPI_Alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                  MPI_Datatype recvtype, MPI_Comm comm)
{
    ENTER();
    return alltoall(COLL_ALLTOALL, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype),
                    comm, BLOCKING);
}
EXPORT(MPI_Alltoall);

int PMPI_Alltoall_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                    MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    ENTER();
    return alltoall(COLL_ALLTOALL, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype),
                    comm, BLOCKING);
}
EXPORT(MPI_Alltoall_c);

int PMPI_Ialltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                   MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return alltoall(COLL_ALLTOALL, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype),
                    comm, request);
}
EXPORT(MPI_Ialltoall);

int PMPI_Ialltoall_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return alltoall(COLL_ALLTOALL, EQUAL(sendbuf, sendcount, sendtype), EQUAL(recvbuf, recvcount, recvtype),
                    comm, request);
}
EXPORT(MPI_Ialltoall_c);

int PMPI_Alltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[], MPI_Datatype sendtype,
                   void *recvbuf, const int recvcounts[], const int rdispls[], MPI_Datatype recvtype,
                   MPI_Comm comm)
{
    ENTER();
    return alltoall(COLL_ALLTOALLV, VARYING(sendbuf, sendcounts, sdispls, sendtype),
                    VARYING(recvbuf, recvcounts, rdispls, recvtype), comm, BLOCKING);
}
EXPORT(MPI_Alltoallv);

int PMPI_Alltoallv_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                     MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[],
                     const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm)
{
    ENTER();
    return alltoall(COLL_ALLTOALLV, VARYING(sendbuf, sendcounts, sdispls, sendtype),
                    VARYING(recvbuf, recvcounts, rdispls, recvtype), comm, BLOCKING);
}
EXPORT(MPI_Alltoallv_c);

int PMPI_Ialltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[], MPI_Datatype sendtype,
                    void *recvbuf, const int recvcounts[], const int rdispls[], MPI_Datatype recvtype,
                    MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return alltoall(COLL_ALLTOALLV, VARYING(sendbuf, sendcounts, sdispls, sendtype),
                    VARYING(recvbuf, recvcounts, rdispls, recvtype), comm, request);
}
EXPORT(MPI_Ialltoallv);

int PMPI_Ialltoallv_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                      MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[],
                      const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return alltoall(COLL_ALLTOALLV, VARYING(sendbuf, sendcounts, sdispls, sendtype),
                    VARYING(recvbuf, recvcounts, rdispls, recvtype), comm, request);
}
EXPORT(MPI_Ialltoallv_c);

int PMPI_Alltoallw(const void *sendbuf, const int sendcounts[], const int sdispls[],
                   const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[], const int rdispls[],
                   const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    ENTER();
    return alltoall(COLL_ALLTOALLW, MIXED(sendbuf, sendcounts, sdispls, sendtypes),
                    MIXED(recvbuf, recvcounts, rdispls, recvtypes), comm, BLOCKING);
}
EXPORT(MPI_Alltoallw);

int PMPI_Alltoallw_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                     const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count recvcounts[],
                     const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    ENTER();
    return alltoall(COLL_ALLTOALLW, MIXED(sendbuf, sendcounts, sdispls, sendtypes),
                    MIXED(recvbuf, recvcounts, rdispls, recvtypes), comm, BLOCKING);
}
EXPORT(MPI_Alltoallw_c);

int PMPI_Ialltoallw(const void *sendbuf, const int sendcounts[], const int sdispls[],
                    const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[],
                    const int rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return alltoall(COLL_ALLTOALLW, MIXED(sendbuf, sendcounts, sdispls, sendtypes),
                    MIXED(recvbuf, recvcounts, rdispls, recvtypes), comm, request);
}
EXPORT(MPI_Ialltoallw);

int PMPI_Ialltoallw_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                      const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count recvcounts[],
                      const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
                      MPI_Request *request)
{
    ENTER();
    return alltoall(COLL_ALLTOALLW, MIXED(sendbuf, sendcounts, sdispls, sendtypes),
                    MIXED(recvbuf, recvcounts, rdispls, recvtypes), comm, request);
}
EXPORT(MPI_Ialltoallw_c);
