/* Receives, blocking and not. */
#include "mpi/p2p/operation.h"

int PMPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
              MPI_Status *status)
{
    ENTER();
    return run_blocking(RECEIVING, buf, count, datatype, source, tag, comm, status);
}
EXPORT(MPI_Recv);

int PMPI_Recv_c(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                MPI_Status *status)
{
    ENTER();
    return run_blocking(RECEIVING, buf, count, datatype, source, tag, comm, status);
}
EXPORT(MPI_Recv_c);

int PMPI_Irecv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    ENTER();
    return run_nonblocking(RECEIVING, buf, count, datatype, source, tag, comm, request);
}
EXPORT(MPI_Irecv);

int PMPI_Irecv_c(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                 MPI_Request *request)
{
    ENTER();
    return run_nonblocking(RECEIVING, buf, count, datatype, source, tag, comm, request);
}
EXPORT(MPI_Irecv_c);
