/* Requests: operations under way. */
#ifndef CORE_REQUEST_H
#define CORE_REQUEST_H

#include "core/comm.h"
#include "core/envelope.h"
#include "type/buffer.h"
#include "util/list.h"

enum request_kind { REQUEST_UNUSED, REQUEST_SEND, REQUEST_RECEIVE, REQUEST_PROBE, REQUEST_TASK };

struct request {
    uint32_t id;
    enum request_kind kind;
    uint32_t holds; /* the things it still waits for: it is complete at 0 */
    int error;      /* an MPI error class; MPI_ERR_TRUNCATE, or what a task sets */
    char *detail;   /* a task's allocated explanation of its error; freed with the request */
    struct comm *comm;
    struct buffer data;
    struct envelope envelope; /* of a complete receive, the message's */
    uint32_t label;           /* likewise */
    uint64_t message_size;    /* likewise; more than data.size if truncated */
    const char *call;         /* the MPI call that made it */

    bool (*step)(struct request *); /* a task's; see task_begin() */
    void *state;
};

static inline bool request_complete(const struct request *request)
{
    return request->holds == 0;
}

/* Gives the request up. If it is not complete it goes on, and MPI_Finalize waits for it. */
void request_free(struct request *request);

#endif
