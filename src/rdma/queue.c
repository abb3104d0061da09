#include "rdma/queue.h"

#include "rdma/connection.h"
#include <string.h>
#include <unistd.h>

void queue_init(struct queue *queue, struct rail *rail, int rank)
{
    *queue = (struct queue){
        .rail = rail,
        .rank = rank,
        .id = (uint32_t)(rank * MAX_RAILS + rail->index) << 1 | 1,
        .end = &queue->oldest,
        .request = {.sg_list = &queue->part, .num_sge = 1},
    };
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
