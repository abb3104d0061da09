/* Defines each call that mpi.h lists as MINIMPI_UNSUPPORTED, so that programs which mention one still link.
 */
#include <stdbool.h>

struct MPI_ABI_Comm;
struct MPI_ABI_Errhandler;
static int refuse(const char *name, bool *reported, struct MPI_ABI_Comm *handle,
                  struct MPI_ABI_Errhandler *handler);

/* The error belongs to the call's parameter of one of these names. Where it has none, these stand in. */
enum { comm, errhandler };
#pragma GCC diagnostic ignored "-Wshadow"
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define MINIMPI_UNSUPPORTED(type, name, parameters)                                                          \
    type P##name parameters;                                                                                 \
    type P##name parameters                                                                                  \
    {                                                                                                        \
        static bool reported;                                                                                \
        return refuse(#name, &reported,                                                                      \
                      _Generic(comm, MPI_Comm                                                                \
                               : comm, default                                                               \
                               : MPI_COMM_NULL),                                                             \
                      _Generic(errhandler, MPI_Errhandler                                                    \
                               : errhandler, default                                                         \
                               : MPI_ERRHANDLER_NULL));                                                      \
    }                                                                                                        \
    type name parameters __attribute__((weak, alias("P" #name)))

#include "mpi/object/communicator.h"
#include "util/report.h"
#include <string.h>

#define REFUSAL                                                                                              \
    "minimpi does not implement this call.\n"                                                                \
    "Turn off the program's use of it, or use another MPI; minimpi-info says what is missing."

static int refuse(const char *name, bool *reported, MPI_Comm handle, MPI_Errhandler handler)
{
    if (strncmp(name, "MPI_T_", 6) == 0)
        return MPI_T_ERR_NOT_SUPPORTED; /* tools probe for these */

    ENTER_AS(name, true);
    struct communicator *owner = communicator_find(handle);
    if (!owner)
        owner = error_owner(NULL);
    bool returns = handler == MPI_ERRORS_RETURN;
    bool ends_job =
        !returns && (owner->errhandler == MPI_ERRORS_ARE_FATAL || owner->errhandler == MPI_ERRORS_ABORT);
    if (!ends_job && !*reported) /* the program may well ignore the code */
        report("%s: " REFUSAL, name);
    *reported = true;
    return returns ? MPI_ERR_UNSUPPORTED_OPERATION
                   : raise_error(&owner->comm, MPI_ERR_UNSUPPORTED_OPERATION, REFUSAL);
}
