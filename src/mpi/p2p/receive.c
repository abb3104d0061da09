/* Receives, blocking and not. */
#include "mpi/p2p/operation.h"

NOINLINE static int recv_in_full(void *buf, int count, MPI_Datatype datatype, int source, int tag,
                                 MPI_Comm comm, MPI_Status *status)
{
    ENTER_AS("MPI_Recv", false);
    return run_blocking(RECEIVING, buf, count, datatype, source, tag, comm, status);
}

NOINLINE static int recv_plain(void *buf, size_t size, struct comm *comm, int source, int tag,
                               MPI_Status *status)
{
    struct endpoint from = user_endpoint(comm, source, tag);
    struct buffer data = buffer_of_bytes(buf, size);
    return finish_request(receive_begin(&from, &data), status);
}

int PMPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Status *status)
{
    struct p2p_operation receive;
    if (unlikely(!operation_is_plain(&receive, RECEIVING, buf, count, datatype, source, tag, comm)))
        return recv_in_full(buf, count, datatype, source, tag, comm, status);
    NAME_CALL();
    if (received_at_once(&receive, status))
        return MPI_SUCCESS;
    return recv_plain(buf, receive.data.size, receive.other.comm, source, tag, status);
}
EXPORT(MPI_Recv);

int PMPI_Recv_c(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                MPI_Status *status)
{
    ENTER();
    return run_blocking(RECEIVING, buf, count, datatype, source, tag, comm, status);
}
EXPORT(MPI_Recv_c);

NOINLINE static int irecv_in_full(void *buf, int count, MPI_Datatype datatype, int source, int tag,
                                  MPI_Comm comm, MPI_Request *request)
{
    ENTER_AS("MPI_Irecv", false);
    return run_nonblocking(RECEIVING, buf, count, datatype, source, tag, comm, request);
}

int PMPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    struct p2p_operation receive;
    if (unlikely(!request ||
                 !operation_is_plain(&receive, RECEIVING, buf, count, datatype, source, tag, comm)))
        return irecv_in_full(buf, count, datatype, source, tag, comm, request);
    NAME_CALL();
    *request = request_handle(receive_begin(&receive.other, &receive.data));
    return MPI_SUCCESS;
}
EXPORT(MPI_Irecv);

int PMPI_Irecv_c(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                 MPI_Request *request)
{
    ENTER();
    return run_nonblocking(RECEIVING, buf, count, datatype, source, tag, comm, request);
}
EXPORT(MPI_Irecv_c);
