/* Sends, blocking and not, in every mode. */
#include "mpi/p2p/operation.h"

/* MPI_Send and MPI_Isend have the whole path compiled into them. The others share these two copies. */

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

int PMPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    ENTER();
    return run_blocking(STANDARD, buf, count, datatype, dest, tag, comm, MPI_STATUS_IGNORE);
}
EXPORT(MPI_Send);

int PMPI_Send_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    ENTER();
    return blocking(STANDARD, buf, count, datatype, dest, tag, comm);
}
EXPORT(MPI_Send_c);

int PMPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    ENTER();
    return run_nonblocking(STANDARD, buf, count, datatype, dest, tag, comm, request);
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
