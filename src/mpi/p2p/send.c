/* Sends, blocking and not, in every mode. */
#include "mpi/p2p/operation.h"

static int blocking(enum mode mode, const void *buf, MPI_Count count, MPI_Datatype datatype, int dest,
                    int tag, MPI_Comm comm)
{
    return run_blocking(mode, buf, count, datatype, dest, tag, comm, MPI_STATUS_IGNORE);
}

static int nonblocking(enum mode mode, const void *buf, MPI_Count count, MPI_Datatype datatype, int dest,
                       int tag, MPI_Comm comm, MPI_Request *request)
{
    return run_nonblocking(mode, buf, count, datatype, dest, tag, comm, request);
}

/* MPI_Send and MPI_Isend have this compiled into them, and start again in full if it fails. */
static ALWAYS_INLINE bool sent_at_once(const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
                                       MPI_Comm comm)
{
    struct p2p_operation send;
    return operation_is_plain(&send, STANDARD, buf, count, datatype, dest, tag, comm) &&
           send_short(&send.other, &send.data);
}

NOINLINE static int send_in_full(const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
                                 MPI_Comm comm)
{
    ENTER_AS("MPI_Send", false);
    return run_blocking(STANDARD, buf, count, datatype, dest, tag, comm, MPI_STATUS_IGNORE);
}

int PMPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    if (likely(sent_at_once(buf, count, datatype, dest, tag, comm)))
        return MPI_SUCCESS;
    return send_in_full(buf, count, datatype, dest, tag, comm);
}
EXPORT(MPI_Send);

int PMPI_Send_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    ENTER();
    return blocking(STANDARD, buf, count, datatype, dest, tag, comm);
}
EXPORT(MPI_Send_c);

NOINLINE static int isend_in_full(const void *buf, int count, MPI_Datatype datatype, int dest, int tag,
                                  MPI_Comm comm, MPI_Request *request)
{
    ENTER_AS("MPI_Isend", false);
    return run_nonblocking(STANDARD, buf, count, datatype, dest, tag, comm, request);
}

int PMPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    if (unlikely(!request || !sent_at_once(buf, count, datatype, dest, tag, comm)))
        return isend_in_full(buf, count, datatype, dest, tag, comm, request);
    *request = SENT_HANDLE;
    return MPI_SUCCESS;
}
EXPORT(MPI_Isend);

int PMPI_Isend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                 MPI_Request *request)
{
    ENTER();
    return nonblocking(STANDARD, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Isend_c);

int PMPI_Ssend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    ENTER();
    return blocking(SYNCHRONOUS, buf, count, datatype, dest, tag, comm);
}
EXPORT(MPI_Ssend);

int PMPI_Ssend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    ENTER();
    return blocking(SYNCHRONOUS, buf, count, datatype, dest, tag, comm);
}
EXPORT(MPI_Ssend_c);

int PMPI_Issend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                MPI_Request *request)
{
    ENTER();
    return nonblocking(SYNCHRONOUS, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Issend);

int PMPI_Issend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                  MPI_Request *request)
{
    ENTER();
    return nonblocking(SYNCHRONOUS, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Issend_c);

int PMPI_Bsend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    ENTER();
    return blocking(BUFFERED, buf, count, datatype, dest, tag, comm);
}
EXPORT(MPI_Bsend);

int PMPI_Bsend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    ENTER();
    return blocking(BUFFERED, buf, count, datatype, dest, tag, comm);
}
EXPORT(MPI_Bsend_c);

int PMPI_Ibsend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                MPI_Request *request)
{
    ENTER();
    return nonblocking(BUFFERED, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Ibsend);

int PMPI_Ibsend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                  MPI_Request *request)
{
    ENTER();
    return nonblocking(BUFFERED, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Ibsend_c);

int PMPI_Rsend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    ENTER();
    return blocking(STANDARD, buf, count, datatype, dest, tag, comm);
}
EXPORT(MPI_Rsend);

int PMPI_Rsend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    ENTER();
    return blocking(STANDARD, buf, count, datatype, dest, tag, comm);
}
EXPORT(MPI_Rsend_c);

int PMPI_Irsend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                MPI_Request *request)
{
    ENTER();
    return nonblocking(STANDARD, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Irsend);

int PMPI_Irsend_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                  MPI_Request *request)
{
    ENTER();
    return nonblocking(STANDARD, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Irsend_c);
