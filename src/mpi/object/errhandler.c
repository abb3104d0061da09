#include "mpi/object/errhandler.h"

#include "core/rank.h"
#include "mpi/object/communicator.h"
#include "mpi/object/error_class.h"
#include "util/memory.h"
#include "util/report.h"
#include <stdarg.h>
#include <stdio.h>

struct errhandler {
    MPI_Comm_errhandler_function *function;
    size_t references;
    size_t handles; /* those of the references that the program has yet to free */
};

MPI_Errhandler errhandler_hold(MPI_Errhandler handle)
{
    struct errhandler *errhandler = handle_object(HANDLE_ERRHANDLER, handle);
    if (errhandler)
        errhandler->references++;
    return handle;
}

void errhandler_release(MPI_Errhandler handle)
{
    struct errhandler *errhandler = handle_object(HANDLE_ERRHANDLER, handle);
    if (errhandler && --errhandler->references == 0) {
        handle_free(HANDLE_ERRHANDLER, handle);
        free(errhandler);
    }
}

struct communicator *error_owner(struct comm *comm)
{
    if (comm)
        return communicator_of(comm);
    /* Until MPI 4.0 these errors went to MPI_COMM_WORLD, and programs of that age set its handler alone. */
    bool as_before = world_communicator.errhandler_chosen && !self_communicator.errhandler_chosen;
    return as_before ? &world_communicator : &self_communicator;
}

static void deliver(const struct communicator *communicator, int code, const char *message)
{
    if (communicator->errhandler == MPI_ERRORS_RETURN)
        return;
    const struct errhandler *errhandler = handle_object(HANDLE_ERRHANDLER, communicator->errhandler);
    if (!errhandler)
        fatal("%s", message);
    MPI_Comm handle = communicator->handle;
    const char *call = call_name();
    errhandler->function(&handle, &code);
    self->call = call; /* the handler may have called MPI */
}

int invoke_error_handler(struct comm *comm, int error_class, const char *format, ...)
{
    char message[2 * KIB];
    int used = snprintf(message, sizeof message, "%s: %s: ", call_name(), error_name(error_class));
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - used, format, arguments);
    va_end(arguments);
    error_remember(error_class, message);
    deliver(error_owner(comm), error_class, message);
    return error_class;
}

static int check_errhandler(struct comm *comm, MPI_Errhandler handle)
{
    const struct errhandler *errhandler = handle_object(HANDLE_ERRHANDLER, handle);
    if (handle == MPI_ERRORS_ARE_FATAL || handle == MPI_ERRORS_ABORT || handle == MPI_ERRORS_RETURN ||
        (errhandler && errhandler->handles > 0))
        return MPI_SUCCESS;
    return raise_bad_handle(comm, HANDLE_ERRHANDLER, handle);
}

int PMPI_Comm_create_errhandler(MPI_Comm_errhandler_function *function, MPI_Errhandler *handle)
{
    ENTER();
    if (!function)
        return check_pointer(NULL, NULL, "comm_errhandler_fn");
    TRY(check_pointer(NULL, handle, "errhandler"));
    struct errhandler errhandler = {function, .references = 1, .handles = 1};
    *handle = handle_new(HANDLE_ERRHANDLER, duplicate(&errhandler, sizeof errhandler));
    return MPI_SUCCESS;
}
EXPORT(MPI_Comm_create_errhandler);

int PMPI_Errhandler_free(MPI_Errhandler *handle)
{
    ENTER_ANYTIME();
    TRY(check_pointer(NULL, handle, "errhandler"));
    TRY(check_errhandler(NULL, *handle));
    struct errhandler *errhandler = handle_object(HANDLE_ERRHANDLER, *handle);
    if (errhandler)
        errhandler->handles--;
    errhandler_release(*handle);
    *handle = MPI_ERRHANDLER_NULL;
    return MPI_SUCCESS;
}
EXPORT(MPI_Errhandler_free);

int PMPI_Comm_set_errhandler(MPI_Comm handle, MPI_Errhandler errhandler)
{
    ENTER();
    struct comm *comm;
    TRY(resolve_comm(handle, &comm));
    /* Programs restore a handler that they have saved and freed, which works while something holds it. */
    if (!handle_object(HANDLE_ERRHANDLER, errhandler))
        TRY(check_errhandler(comm, errhandler));
    MPI_Errhandler old = communicator_of(comm)->errhandler;
    communicator_of(comm)->errhandler = errhandler_hold(errhandler);
    communicator_of(comm)->errhandler_chosen = true;
    errhandler_release(old);
    return MPI_SUCCESS;
}
EXPORT(MPI_Comm_set_errhandler);

int PMPI_Comm_get_errhandler(MPI_Comm handle, MPI_Errhandler *result)
{
    ENTER();
    struct comm *comm;
    TRY(resolve_comm(handle, &comm));
    TRY(check_pointer(comm, result, "errhandler"));
    *result = errhandler_hold(communicator_of(comm)->errhandler);
    struct errhandler *errhandler = handle_object(HANDLE_ERRHANDLER, *result);
    if (errhandler)
        errhandler->handles++;
    return MPI_SUCCESS;
}
EXPORT(MPI_Comm_get_errhandler);

int PMPI_Comm_call_errhandler(MPI_Comm handle, int code)
{
    ENTER();
    struct comm *comm;
    TRY(resolve_comm(handle, &comm));
    char message[2 * KIB];
    snprintf(message, sizeof message,
             "%s: %s: the program raised error code %d on %s.\nLook at its own output for the reason.",
             call_name(), error_name(code), code, comm->name);
    deliver(communicator_of(comm), code, message);
    return MPI_SUCCESS;
}
EXPORT(MPI_Comm_call_errhandler);
