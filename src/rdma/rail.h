/* A rail is a port in use. Any may share large transfers. Frames take the first, except to a peer that it
 * does not reach. */
#ifndef RDMA_RAIL_H
#define RDMA_RAIL_H

#include "rdma/pinned.h"
#include "rdma/port.h"
#include <stdatomic.h>

struct rail {
    struct ibv_context *context; /* the listener's, if there is one */
    struct ibv_pd *pd;
    struct ibv_comp_channel *events;
    struct ibv_cq *cq;
    int completion_room;   /* how many more signalled requests the completion queue can take */
    int completion_limit;  /* the same, with none outstanding */
    int receive_room;      /* how many more receive queues it can serve */
    struct pinned scratch; /* where the read that follows a put lands */

    atomic_bool carries_frames; /* set once the next three are ready */
    struct ibv_mr *mr;          /* of rdma.memory */
    struct ibv_srq *srq;        /* NULL if each peer has its own receive queue */
    struct pinned receives;     /* in the shared one */
    bool counted;               /* in the pinned bytes */

    struct rdma_cm_id *listener;
    struct datagrams *datagrams;
    int index;
    struct port port;
};

/* Fills rdma.rails and rdma.plan. */
bool rails_open(struct reason *why);
void rails_close(void);

/* Pins what frames need, unless that has been done. The service thread calls it for all but the first rail.
 * After a failure, the rail can only be closed. */
bool rail_prepare_for_frames(struct rail *rail, struct reason *why);

/* A completion channel that never blocks, or NULL with errno. */
struct ibv_comp_channel *events_create(struct ibv_context *context);

/* Clears the channel, and asks for an event at the queue's next completion. False with errno on failure. */
bool events_rearm(struct ibv_comp_channel *events, struct ibv_cq *cq);

#endif
