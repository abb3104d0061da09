/* A rail is a port in use. The first carries all frames; the others only share large transfers. */
#ifndef RDMA_RAIL_H
#define RDMA_RAIL_H

#include "rdma/pinned.h"
#include "rdma/port.h"

struct rail {
    struct ibv_context *context; /* the listener's, if there is one */
    struct ibv_pd *pd;
    struct ibv_comp_channel *events;
    struct ibv_cq *cq;
    struct ibv_srq *srq;
    uint32_t depth;        /* of each send queue */
    uint32_t signal_every; /* work requests */
    uint32_t max_inline;
    int completion_room;   /* how many more signalled requests the completion queue can take */
    int completion_limit;  /* the same, with none outstanding */
    int receive_room;      /* how many more receive queues it can serve */
    struct pinned scratch; /* where the read that follows a put lands */
    struct rdma_cm_id *listener;
    struct datagrams *datagrams;
    int index;
    struct port port;
};

/* Fills rdma.rails and rdma.plan. */
bool rails_open(struct reason *why);
void rails_close(void);

/* For a connection on this rail. */
struct ibv_qp_init_attr rail_qp_attributes(const struct rail *rail);

/* A completion channel that never blocks, or NULL with errno. */
struct ibv_comp_channel *events_create(struct ibv_context *context);

/* Clears the channel, and asks for an event at the queue's next completion. False with errno on failure. */
bool events_rearm(struct ibv_comp_channel *events, struct ibv_cq *cq);

#endif
