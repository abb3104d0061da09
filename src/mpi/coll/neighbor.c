/* The neighbourhood collectives. */
#include "mpi/coll/arguments.h"

static int exchange(enum collective which, const struct side *send, const struct side *receive,
                    MPI_Comm handle, MPI_Request *request)
{
    struct comm *comm;
    RESOLVED(out);
    RESOLVED(in);
    TRY(open_collective(handle, request, &comm));
    const struct neighbours *neighbours = communicator_of(comm)->neighbours;
    if (!neighbours)
        return raise_error(
            comm, MPI_ERR_TOPOLOGY,
            "%s has no topology.\nPass a communicator from MPI_Cart_create, MPI_Graph_create or MPI_Dist_graph_create.",
            comm->name);
    TRY(resolve_blocks(comm, send, neighbours->destination_count, &out));
    TRY(resolve_blocks(comm, receive, neighbours->source_count, &in));
    if (which == COLL_NEIGHBOR_ALLGATHER || which == COLL_NEIGHBOR_ALLGATHERV)
        out.blocks.stride = 0;
    struct edges to = {neighbours->destination_count, neighbours->destinations, out.blocks};
    struct edges from = {neighbours->source_count, neighbours->sources, in.blocks};
    return conclude(coll_neighbours(comm, which, &to, &from, neighbours->cartesian), request);
}

int PMPI_Neighbor_allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                            int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLGATHER, EQUAL(sendbuf, sendcount, sendtype),
                    EQUAL(recvbuf, recvcount, recvtype), comm, BLOCKING);
}
EXPORT(MPI_Neighbor_allgather);

int PMPI_Neighbor_allgather_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                              MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLGATHER, EQUAL(sendbuf, sendcount, sendtype),
                    EQUAL(recvbuf, recvcount, recvtype), comm, BLOCKING);
}
EXPORT(MPI_Neighbor_allgather_c);

int PMPI_Ineighbor_allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                             int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLGATHER, EQUAL(sendbuf, sendcount, sendtype),
                    EQUAL(recvbuf, recvcount, recvtype), comm, request);
}
EXPORT(MPI_Ineighbor_allgather);

int PMPI_Ineighbor_allgather_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                               MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                               MPI_Request *request)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLGATHER, EQUAL(sendbuf, sendcount, sendtype),
                    EQUAL(recvbuf, recvcount, recvtype), comm, request);
}
EXPORT(MPI_Ineighbor_allgather_c);

int PMPI_Neighbor_allgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                             const int recvcounts[], const int displs[], MPI_Datatype recvtype, MPI_Comm comm)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLGATHERV, EQUAL(sendbuf, sendcount, sendtype),
                    VARYING(recvbuf, recvcounts, displs, recvtype), comm, BLOCKING);
}
EXPORT(MPI_Neighbor_allgatherv);

int PMPI_Neighbor_allgatherv_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                               const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
                               MPI_Comm comm)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLGATHERV, EQUAL(sendbuf, sendcount, sendtype),
                    VARYING(recvbuf, recvcounts, displs, recvtype), comm, BLOCKING);
}
EXPORT(MPI_Neighbor_allgatherv_c);

int PMPI_Ineighbor_allgatherv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                              const int recvcounts[], const int displs[], MPI_Datatype recvtype,
                              MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLGATHERV, EQUAL(sendbuf, sendcount, sendtype),
                    VARYING(recvbuf, recvcounts, displs, recvtype), comm, request);
}
EXPORT(MPI_Ineighbor_allgatherv);

int PMPI_Ineighbor_allgatherv_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                                void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[],
                                MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLGATHERV, EQUAL(sendbuf, sendcount, sendtype),
                    VARYING(recvbuf, recvcounts, displs, recvtype), comm, request);
}
EXPORT(MPI_Ineighbor_allgatherv_c);

int PMPI_Neighbor_alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                           int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLTOALL, EQUAL(sendbuf, sendcount, sendtype),
                    EQUAL(recvbuf, recvcount, recvtype), comm, BLOCKING);
}
EXPORT(MPI_Neighbor_alltoall);

int PMPI_Neighbor_alltoall_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                             MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLTOALL, EQUAL(sendbuf, sendcount, sendtype),
                    EQUAL(recvbuf, recvcount, recvtype), comm, BLOCKING);
}
EXPORT(MPI_Neighbor_alltoall_c);

int PMPI_Ineighbor_alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                            int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLTOALL, EQUAL(sendbuf, sendcount, sendtype),
                    EQUAL(recvbuf, recvcount, recvtype), comm, request);
}
EXPORT(MPI_Ineighbor_alltoall);

int PMPI_Ineighbor_alltoall_c(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                              MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLTOALL, EQUAL(sendbuf, sendcount, sendtype),
                    EQUAL(recvbuf, recvcount, recvtype), comm, request);
}
EXPORT(MPI_Ineighbor_alltoall_c);

int PMPI_Neighbor_alltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[],
                            MPI_Datatype sendtype, void *recvbuf, const int recvcounts[], const int rdispls[],
                            MPI_Datatype recvtype, MPI_Comm comm)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLTOALLV, VARYING(sendbuf, sendcounts, sdispls, sendtype),
                    VARYING(recvbuf, recvcounts, rdispls, recvtype), comm, BLOCKING);
}
EXPORT(MPI_Neighbor_alltoallv);

int PMPI_Neighbor_alltoallv_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                              MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[],
                              const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLTOALLV, VARYING(sendbuf, sendcounts, sdispls, sendtype),
                    VARYING(recvbuf, recvcounts, rdispls, recvtype), comm, BLOCKING);
}
EXPORT(MPI_Neighbor_alltoallv_c);

int PMPI_Ineighbor_alltoallv(const void *sendbuf, const int sendcounts[], const int sdispls[],
                             MPI_Datatype sendtype, void *recvbuf, const int recvcounts[],
                             const int rdispls[], MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLTOALLV, VARYING(sendbuf, sendcounts, sdispls, sendtype),
                    VARYING(recvbuf, recvcounts, rdispls, recvtype), comm, request);
}
EXPORT(MPI_Ineighbor_alltoallv);

int PMPI_Ineighbor_alltoallv_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                               MPI_Datatype sendtype, void *recvbuf, const MPI_Count recvcounts[],
                               const MPI_Aint rdispls[], MPI_Datatype recvtype, MPI_Comm comm,
                               MPI_Request *request)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLTOALLV, VARYING(sendbuf, sendcounts, sdispls, sendtype),
                    VARYING(recvbuf, recvcounts, rdispls, recvtype), comm, request);
}
EXPORT(MPI_Ineighbor_alltoallv_c);

int PMPI_Neighbor_alltoallw(const void *sendbuf, const int sendcounts[], const MPI_Aint sdispls[],
                            const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[],
                            const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLTOALLW, MIXED(sendbuf, sendcounts, sdispls, sendtypes),
                    MIXED(recvbuf, recvcounts, rdispls, recvtypes), comm, BLOCKING);
}
EXPORT(MPI_Neighbor_alltoallw);

int PMPI_Neighbor_alltoallw_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                              const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count recvcounts[],
                              const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLTOALLW, MIXED(sendbuf, sendcounts, sdispls, sendtypes),
                    MIXED(recvbuf, recvcounts, rdispls, recvtypes), comm, BLOCKING);
}
EXPORT(MPI_Neighbor_alltoallw_c);

int PMPI_Ineighbor_alltoallw(const void *sendbuf, const int sendcounts[], const MPI_Aint sdispls[],
                             const MPI_Datatype sendtypes[], void *recvbuf, const int recvcounts[],
                             const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
                             MPI_Request *request)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLTOALLW, MIXED(sendbuf, sendcounts, sdispls, sendtypes),
                    MIXED(recvbuf, recvcounts, rdispls, recvtypes), comm, request);
}
EXPORT(MPI_Ineighbor_alltoallw);

int PMPI_Ineighbor_alltoallw_c(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint sdispls[],
                               const MPI_Datatype sendtypes[], void *recvbuf, const MPI_Count recvcounts[],
                               const MPI_Aint rdispls[], const MPI_Datatype recvtypes[], MPI_Comm comm,
                               MPI_Request *request)
{
    ENTER();
    return exchange(COLL_NEIGHBOR_ALLTOALLW, MIXED(sendbuf, sendcounts, sdispls, sendtypes),
                    MIXED(recvbuf, recvcounts, rdispls, recvtypes), comm, request);
}
EXPORT(MPI_Ineighbor_alltoallw_c);
