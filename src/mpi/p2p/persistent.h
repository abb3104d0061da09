#ifndef MPI_P2P_PERSISTENT_H
#define MPI_P2P_PERSISTENT_H

#include "mpi/p2p/operation.h"

struct persistent {
    struct p2p_operation operation;
    struct request *active; /* from MPI_Start until a wait or test concludes it */
};

static inline struct persistent *persistent_of(MPI_Request handle)
{
    return handle_object(HANDLE_PERSISTENT, handle);
}

/* Leaves the active request, if any, to the caller. */
void persistent_free(MPI_Request handle);

static inline int check_request_array(int count, const MPI_Request *handles)
{
    TRY(check_count(NULL, count));
    return count == 0 ? MPI_SUCCESS : check_pointer(NULL, handles, "request");
}

#endif
