/* The send queue of one connection.
 *
 * A slot is free again only when a completion at or after it has been polled. At least every half queue a
 * request is signalled, so whoever finds no room will be woken by a completion. */
#ifndef RDMA_QUEUE_H
#define RDMA_QUEUE_H

#include "rdma/rdma.h"

/* Something that a request uses until it is complete. */
struct work {
    struct work *next;
    uint32_t number;
    void (*done)(struct work *);
};

struct queue {
    struct ibv_qp *qp;
    struct rail *rail;
    uint32_t posted, signalled, completed; /* the numbers of the last such requests */
    uint32_t depth, signal_every, max_inline;
    uint32_t id;          /* the lower half of every wr_id; the number is the upper */
    uint32_t mailbox_key; /* the peer's, on the first path */
    struct work *oldest, **end;
    struct ibv_send_wr request; /* kept between posts, which saves clearing it */
    struct ibv_sge part;
    uint32_t posted_at_look, silent_looks; /* for probe.c */
    int rank, path;
};

/* A receive's wr_id is the address of its buffer, and so even. */
static inline bool is_send_id(uint64_t wr_id)
{
    return wr_id & 1;
}

void queue_init(struct queue *queue, struct rail *rail, int rank, int path);
struct ibv_qp_init_attr queue_attributes(const struct queue *queue);

/* Finishes the work up to this completion, or ends the job if it failed. */
void queue_completed(const struct ibv_wc *completion);

COLD _Noreturn void queue_post_failed(const struct queue *queue, int error);

static inline uint32_t queue_free_slots(const struct queue *queue)
{
    return queue->depth - (queue->posted - queue->completed);
}

static inline bool queue_has_room(const struct queue *queue, uint32_t requests)
{
    if (likely(queue_free_slots(queue) >= requests && queue->rail->completion_room > 0))
        return true;
    tally(COUNT_STALLS_QUEUE);
    return false;
}

/* Sets the local memory of the next request. */
static inline void queue_set_local(struct queue *queue, const void *memory, size_t size, uint32_t key)
{
    queue->part = (struct ibv_sge){(uintptr_t)memory, size, key};
}

/* Sets the remote memory of the next read or write. */
static inline void queue_set_remote(struct queue *queue, uint64_t address, uint32_t key)
{
    queue->request.wr.rdma.remote_addr = address;
    queue->request.wr.rdma.rkey = key;
}

/* The first half of a post. There must be room. */
static ALWAYS_INLINE void queue_prepare(struct queue *queue, enum ibv_wr_opcode opcode, unsigned flags)
{
    uint32_t number = queue->posted + 1;
    queue->request.wr_id = (uint64_t)number << 32 | queue->id;
    queue->request.opcode = opcode;
    queue->request.send_flags =
        flags | (number - queue->signalled >= queue->signal_every ? IBV_SEND_SIGNALED : 0);
}

/* The second half. `work` may be NULL. */
static ALWAYS_INLINE void queue_post_prepared(struct queue *queue, struct work *work)
{
    struct ibv_send_wr *refused;
    int error = ibv_post_send(queue->qp, &queue->request, &refused);
    if (unlikely(error))
        queue_post_failed(queue, error);
    queue->posted++;
    tally(COUNT_WORK_REQUESTS);
    if (unlikely(queue->request.send_flags & IBV_SEND_SIGNALED)) {
        queue->signalled = queue->posted;
        queue->rail->completion_room--;
        tally(COUNT_SIGNALLED);
    }
    if (work) {
        work->number = queue->posted;
        work->next = NULL;
        *queue->end = work;
        queue->end = &work->next;
    }
}

/* Both halves, for what is not a frame. */
void queue_post(struct queue *queue, enum ibv_wr_opcode opcode, unsigned flags, struct work *work);

#endif
