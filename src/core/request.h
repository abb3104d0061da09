/* Requests: operations under way. */
#ifndef CORE_REQUEST_H
#define CORE_REQUEST_H

#include "core/comm.h"
#include "core/envelope.h"
#include "type/buffer.h"
#include "util/list.h"

struct peer;

enum request_kind { REQUEST_UNUSED, REQUEST_SEND, REQUEST_RECEIVE, REQUEST_PROBE, REQUEST_TASK };

/* Something with packets for a peer, queued until the channel has room; see outbox.c. */
struct outgoing {
    struct list link;
    struct request *request; /* held until the packets have left; may be NULL */
    /* Sends what fits. True once all is sent, and then it has freed itself if it needs to. */
    bool (*send)(struct peer *, struct outgoing *);
};

struct request {
    /* For the layers above to read */
    uint32_t id; /* names it in packets and handles */
    enum request_kind kind;
    uint32_t holds; /* the things it still waits for: it is complete at 0 */
    int error;      /* an MPI error class: MPI_ERR_TRUNCATE, or what a task sets */
    struct comm *comm;
    struct buffer data;
    struct envelope envelope; /* of a matched receive or probe, the message's */
    uint64_t message_size;    /* likewise; more than data.size if truncated */
    uint32_t label;           /* likewise */
    int destination;          /* of a send, in comm->peers */
    const char *call;         /* the MPI call that made it */
    char *detail;             /* a task's allocated explanation of its error; freed with the request */
    bool cancelled;
    uint8_t generation; /* tells it from earlier requests with this id */

    /* The core's own */
    bool abandoned;   /* given up while incomplete */
    bool synchronous; /* a send that must wait for its match */
    bool started;     /* a send with a packet out, or a receive that has matched */
    bool expecting;   /* `remaining` counts, and is one of the holds */
    bool indexed;     /* `bin` is linked */
    struct peer *peer;
    uint64_t remaining;     /* bytes that neither end has yet reported as moved */
    uint64_t position;      /* of a posted receive, its place in line; of an eager send, the bytes sent */
    struct region *exposed; /* until complete */
    struct list link;       /* among the unused requests, the posted receives or the tasks */
    struct list bin;        /* among the posted receives with this envelope */
    struct list unflushed;  /* among those whose packets the channel still holds */
    struct outgoing outgoing;

    /* A task's or a probe's; see task_begin() */
    bool (*step)(struct request *);
    void *state;
};

static inline bool request_complete(const struct request *request)
{
    return request->holds == 0;
}

/* Gives the request up. If it is not complete it goes on, and MPI_Finalize waits for it. */
void request_free(struct request *request);

/* NULL if no request in use has this id. */
struct request *request_find(uintptr_t id);

/* The rest is for the core. A new request has one hold. */
struct request *request_new(enum request_kind kind, struct comm *comm, const struct buffer *data);

static inline void request_hold(struct request *request)
{
    request->holds++;
}

void request_release(struct request *request);

/* The one rank of the job that the request deals with, or -1 for a wildcard or a task. */
int request_other_rank(const struct request *request);

/* Holds the request until request_moved() has accounted for `size` bytes, in at least one call. */
void request_expect(struct request *request, uint64_t size);
void request_moved(struct request *request, uint64_t size);

/* The id of the one request that stands for every send finished at once. */
enum { REQUEST_SENT = 0 };

void requests_start(void);
void requests_stop(void);

#endif
