#include "mpi/p2p/operation.h"

#include <limits.h>

int explain_bad_endpoint(struct comm *comm, enum mode mode, int rank, int tag)
{
    bool receiving = mode == RECEIVING;
    if (tag < 0 && !(receiving && tag == MPI_ANY_TAG))
        return raise_error(comm, MPI_ERR_TAG, "tag %d is not valid.\nUse a tag from 0 to %d%s.", tag, INT_MAX,
                           receiving ? ", or MPI_ANY_TAG" : "");
    return raise_error(
        comm, MPI_ERR_RANK,
        "%s %d is not a rank of %s, which has %d.\nUse a rank from 0 to %d%s, or MPI_PROC_NULL.",
        receiving ? "source" : "destination", rank, comm->name[0] ? comm->name : "the communicator",
        comm->peer_count, comm->peer_count - 1, receiving ? ", MPI_ANY_SOURCE" : "");
}

struct request *request_with_nobody(struct comm *comm)
{
    struct request *request = request_new(REQUEST_RECEIVE, comm, &(struct buffer){0});
    request->started = true;
    request->envelope = (struct envelope){.source = MPI_PROC_NULL, .tag = MPI_ANY_TAG};
    request->message_size = 0;
    request_release(request);
    return request;
}
