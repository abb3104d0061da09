/* Persistent requests: an operation that is checked once and begun many times. */
#include "mpi/p2p/persistent.h"

#include "util/memory.h"

static int create(enum mode mode, const void *buf, MPI_Count count, MPI_Datatype datatype, int rank, int tag,
                  MPI_Comm comm, MPI_Request *handle)
{
    struct persistent persistent = {0};
    TRY(operation_prepare(&persistent.operation, mode, buf, count, datatype, rank, tag, comm));
    TRY(check_pointer(persistent.operation.other.comm, handle, "request"));
    comm_hold(persistent.operation.other.comm);
    if (persistent.operation.data.layout)
        type_hold(persistent.operation.data.layout);
    *handle = handle_new(HANDLE_PERSISTENT, duplicate(&persistent, sizeof persistent));
    return MPI_SUCCESS;
}

void persistent_free(MPI_Request handle)
{
    struct persistent *persistent = persistent_of(handle);
    comm_release(persistent->operation.other.comm);
    if (persistent->operation.data.layout)
        type_release(persistent->operation.data.layout);
    handle_free(HANDLE_PERSISTENT, handle);
    free(persistent);
}

static int start_all(int count, const MPI_Request *handles)
{
    TRY(check_request_array(count, handles));
    for (int i = 0; i < count; i++) {
        struct persistent *persistent = persistent_of(handles[i]);
        if (unlikely(!persistent))
            return raise_bad_handle(NULL, HANDLE_PERSISTENT, handles[i]);
        if (unlikely(persistent->active))
            return raise_error(persistent->operation.other.comm, MPI_ERR_REQUEST,
                               "the request at index %d is still active.\n"
                               "Complete it with a wait or a test before starting it again.",
                               i);
        TRY(operation_begin(&persistent->operation, &persistent->active));
    }
    return MPI_SUCCESS;
}

int PMPI_Start(MPI_Request *request)
{
    ENTER();
    return start_all(1, request);
}
EXPORT(MPI_Start);

int PMPI_Startall(int count, MPI_Request array_of_requests[])
{
    ENTER();
    return start_all(count, array_of_requests);
}
EXPORT(MPI_Startall);

int PMPI_Send_init(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                   MPI_Request *request)
{
    ENTER();
    return create(STANDARD, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Send_init);

int PMPI_Send_init_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return create(STANDARD, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Send_init_c);

int PMPI_Ssend_init(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                    MPI_Request *request)
{
    ENTER();
    return create(SYNCHRONOUS, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Ssend_init);

int PMPI_Ssend_init_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                      MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return create(SYNCHRONOUS, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Ssend_init_c);

int PMPI_Bsend_init(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                    MPI_Request *request)
{
    ENTER();
    return create(BUFFERED, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Bsend_init);

int PMPI_Bsend_init_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                      MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return create(BUFFERED, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Bsend_init_c);

int PMPI_Rsend_init(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                    MPI_Request *request)
{
    ENTER();
    return create(STANDARD, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Rsend_init);

int PMPI_Rsend_init_c(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                      MPI_Comm comm, MPI_Request *request)
{
    ENTER();
    return create(STANDARD, buf, count, datatype, dest, tag, comm, request);
}
EXPORT(MPI_Rsend_init_c);

int PMPI_Recv_init(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                   MPI_Request *request)
{
    ENTER();
    return create(RECEIVING, buf, count, datatype, source, tag, comm, request);
}
EXPORT(MPI_Recv_init);

int PMPI_Recv_init_c(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
                     MPI_Request *request)
{
    ENTER();
    return create(RECEIVING, buf, count, datatype, source, tag, comm, request);
}
EXPORT(MPI_Recv_init_c);
