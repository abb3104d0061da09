#include "rdma/queue.h"

#include "rdma/connection.h"
#include <string.h>
#include <unistd.h>

#define SIGNAL_EVERY 32
#define EXTRA_PATH_DEPTH 32

void queue_init(struct queue *queue, struct rail *rail, int rank, int path)
{
    int depth = MIN(path == 0 ? rdma.plan.depth : EXTRA_PATH_DEPTH, rail->port.limits.max_qp_wr);
    *queue = (struct queue){
        .rail = rail,
        .rank = rank,
        .path = path,
        .depth = depth,
        .signal_every = MIN(SIGNAL_EVERY, MIN(depth, rdma.plan.sends) / 2),
        .max_inline = path == 0 ? MIN(rdma.plan.max_inline, rail->port.max_inline) : 0,
        .id = (uint32_t)(rank * MAX_RAILS + path) << 1 | 1,
        .end = &queue->oldest,
        .request = {.sg_list = &queue->part, .num_sge = 1},
    };
}

struct ibv_qp_init_attr queue_attributes(const struct queue *queue)
{
    struct ibv_srq *srq = queue->path == 0 ? queue->rail->srq : NULL;
    uint32_t receives = queue->path == 0 ? rdma.plan.receives : 1;
    return (struct ibv_qp_init_attr){
        .send_cq = queue->rail->cq,
        .recv_cq = queue->rail->cq,
        .srq = srq,
        .cap = {.max_send_wr = queue->depth,
                .max_recv_wr = srq ? 0 : receives,
                .max_send_sge = 1,
                .max_recv_sge = srq ? 0 : 1,
                .max_inline_data = queue->max_inline},
        .qp_type = IBV_QPT_RC,
    };
}

void queue_post(struct queue *queue, enum ibv_wr_opcode opcode, unsigned flags, struct work *work)
{
    cancel_shortcut(rdma.peers[queue->rank]);
    queue_prepare(queue, opcode, flags);
    queue_post_prepared(queue, work);
}

void queue_post_failed(const struct queue *queue, int error)
{
    struct reason why;
    because(&why, CHECK_THE_DEVICE, "cannot post a work request: %s", strerror(error));
    failure_report(queue->rail, queue->rank, &why);
}

COLD static _Noreturn void completion_failed(const struct queue *queue, const struct ibv_wc *completion)
{
    if (completion->status ==
        IBV_WC_WR_FLUSH_ERR) { /* never the cause, which may be on its way as an event */
        usleep(100000);
        failure_check();
    }
    struct reason why;
    if (completion->status == IBV_WC_RETRY_EXC_ERR)
        because(&why, CHECK_THE_PEER, "it stopped answering (%s)", verbs.wc_status_str(completion->status));
    else
        because(&why, CHECK_THE_PEER, "a work request failed (%s, vendor code %#x)",
                verbs.wc_status_str(completion->status), completion->vendor_err);
    failure_report(queue->rail, queue->rank, &why);
}

void queue_completed(const struct ibv_wc *completion)
{
    uint32_t id = (uint32_t)completion->wr_id >> 1;
    struct queue *queue = &rdma.peers[id / MAX_RAILS]->connections[id % MAX_RAILS]->queue;
    if (completion->status != IBV_WC_SUCCESS)
        completion_failed(queue, completion);
    queue->rail->completion_room++;
    queue->completed = completion->wr_id >> 32;
    while (queue->oldest && (int32_t)(queue->oldest->number - queue->completed) <= 0) {
        struct work *work = queue->oldest;
        if (!(queue->oldest = work->next))
            queue->end = &queue->oldest;
        work->done(work);
    }
}
