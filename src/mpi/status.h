/* The private part of MPI_Status. */
#ifndef MPI_STATUS_H
#define MPI_STATUS_H

#include "mpi/call.h"
#include <string.h>

enum { STATUS_SIZE_AT = 0, STATUS_CANCELLED_AT = 2 };

/* The packed bytes received. */
static inline int64_t status_size(const MPI_Status *status)
{
    int64_t size;
    memcpy(&size, &status->MPI_internal[STATUS_SIZE_AT], sizeof size);
    return size;
}

static inline void status_set_size(MPI_Status *status, int64_t size)
{
    memcpy(&status->MPI_internal[STATUS_SIZE_AT], &size, sizeof size);
}

/* Leaves MPI_ERROR alone, as all but the calls that complete several requests must. */
static inline void status_set(MPI_Status *status, int source, int tag, int64_t size, bool cancelled)
{
    if (status == MPI_STATUS_IGNORE)
        return;
    status->MPI_SOURCE = source;
    status->MPI_TAG = tag;
    status_set_size(status, size);
    status->MPI_internal[STATUS_CANCELLED_AT] = cancelled;
}

#endif
