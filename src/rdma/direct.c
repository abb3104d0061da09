/* Connects by LID or GID, for fabrics without IP. The hellos travel as datagrams between published UD queue
 * pairs. Those may be lost, so a request is repeated until it is answered.
 *
 * On RoCE, a call that takes a route waits up to a second for the neighbour's address. So it is made without
 * connection_lock. */
#include "rdma/connection.h"

#include "util/memory.h"
#include "util/settings.h"
#include <errno.h>
#include <sched.h>
#include <string.h>

#define QKEY 0x6d6d7069
#define HOP_LIMIT 255
#define PSN_MASK 0xffffff

struct letter {
    struct ibv_grh routing; /* the device fills or skips this */
    struct datagram datagram;
};

struct datagrams {
    struct ibv_comp_channel *events;
    struct ibv_cq *sent, *received;
    struct ibv_qp *qp;
    struct pinned letters; /* the first is for sending */
};

static bool modify(struct ibv_qp *qp, struct ibv_qp_attr attributes, int mask)
{
    return (errno = verbs.modify_qp(qp, &attributes, IBV_QP_STATE | mask)) == 0;
}

static bool post_letter(struct datagrams *datagrams, struct letter *letter)
{
    struct ibv_sge part = {(uintptr_t)letter, sizeof *letter, datagrams->letters.mr->lkey};
    struct ibv_recv_wr request = {.wr_id = (uintptr_t)letter, .sg_list = &part, .num_sge = 1}, *refused;
    return (errno = ibv_post_recv(datagrams->qp, &request, &refused)) == 0;
}

bool direct_open(struct rail *rail)
{
    const struct ibv_device_attr *device = &rail->port.limits;
    int count = MIN(MIN(rdma.plan.sends, 8 * rdma.job->size), MIN(device->max_qp_wr, device->max_cqe));
    struct datagrams *datagrams = rail->datagrams = allocate(1, sizeof *datagrams);
    if (!(datagrams->events = events_create(rail->context)) ||
        !(datagrams->sent = verbs.create_cq(rail->context, count, NULL, NULL, 0)) ||
        !(datagrams->received = verbs.create_cq(rail->context, count, NULL, datagrams->events, 0)) ||
        !pinned_allocate(&datagrams->letters, rail->pd, (1 + count) * sizeof(struct letter),
                         IBV_ACCESS_LOCAL_WRITE))
        return false;
    struct ibv_qp_init_attr attributes = {.send_cq = datagrams->sent,
                                          .recv_cq = datagrams->received,
                                          .cap = {1, count, 1, 1, 0},
                                          .qp_type = IBV_QPT_UD};
    struct ibv_qp *qp = datagrams->qp = verbs.create_qp(rail->pd, &attributes);
    if (!qp ||
        !modify(qp,
                (struct ibv_qp_attr){.qp_state = IBV_QPS_INIT, .port_num = rail->port.number, .qkey = QKEY},
                IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY))
        return false;
    for (int i = 1; i <= count; i++)
        if (!post_letter(datagrams, (struct letter *)datagrams->letters.bytes + i))
            return false;
    rail->port.endpoint.datagram_qp = qp->qp_num;
    return modify(qp, (struct ibv_qp_attr){.qp_state = IBV_QPS_RTR}, 0) &&
           modify(qp, (struct ibv_qp_attr){.qp_state = IBV_QPS_RTS}, IBV_QP_SQ_PSN) &&
           events_rearm(datagrams->events, datagrams->received);
}

void direct_close(struct rail *rail)
{
    struct datagrams *datagrams = rail->datagrams;
    if (!datagrams)
        return;
    if (datagrams->qp)
        verbs.destroy_qp(datagrams->qp);
    pinned_free(&datagrams->letters);
    if (datagrams->received)
        verbs.destroy_cq(datagrams->received);
    if (datagrams->sent)
        verbs.destroy_cq(datagrams->sent);
    if (datagrams->events)
        verbs.destroy_comp_channel(datagrams->events);
    free(datagrams);
}

int direct_fd(const struct rail *rail)
{
    return rail->datagrams ? rail->datagrams->events->fd : -1;
}

static struct ibv_ah_attr route_to(const struct rail *rail, const struct endpoint *theirs)
{
    const struct endpoint *mine = &rail->port.endpoint;
    bool same_subnet = memcmp(&mine->gid, &theirs->gid, 8) == 0;
    struct ibv_ah_attr route = {
        .grh = {.sgid_index = rail->port.gid_index, .hop_limit = HOP_LIMIT},
        .dlid = theirs->lid,
        .is_global = mine->needs_grh || theirs->needs_grh || !same_subnet,
        .port_num = rail->port.number,
    };
    memcpy(&route.grh.dgid, &theirs->gid, sizeof route.grh.dgid);
    return route;
}

/* A datagram needs no answer to complete, so waiting takes microseconds, and saves keeping its address. */
static void wait_until_sent(struct datagrams *datagrams)
{
    struct ibv_wc completion = {0};
    int64_t deadline = clock_now() + settings.timeout * SECOND;
    while (ibv_poll_cq(datagrams->sent, 1, &completion) == 0 && clock_now() < deadline)
        sched_yield();
    if (completion.status != IBV_WC_SUCCESS) /* which has stopped the send queue */
        modify(datagrams->qp, (struct ibv_qp_attr){.qp_state = IBV_QPS_RTS}, 0);
}

/* False with errno if there is no path. Any other failure counts as a lost datagram. */
static bool send_first_letter(struct rail *rail, const struct endpoint *theirs)
{
    struct datagrams *datagrams = rail->datagrams;
    while (ibv_poll_cq(datagrams->sent, 1, &(struct ibv_wc){0}) > 0)
        ; /* what completed after we had stopped waiting */
    struct ibv_ah_attr route = route_to(rail, theirs);
    struct ibv_ah *address = verbs.create_ah(rail->pd, &route);
    if (!address)
        return false;
    struct ibv_sge part = {(uintptr_t)datagrams->letters.bytes, sizeof(struct datagram),
                           datagrams->letters.mr->lkey};
    struct ibv_send_wr *refused, request = {
                                     .sg_list = &part,
                                     .num_sge = 1,
                                     .opcode = IBV_WR_SEND,
                                     .send_flags = IBV_SEND_SIGNALED,
                                     .wr.ud = {address, theirs->datagram_qp, QKEY},
                                 };
    if (ibv_post_send(datagrams->qp, &request, &refused) == 0)
        wait_until_sent(datagrams);
    verbs.destroy_ah(address);
    return true;
}

static void send_hello(struct connection *connection, struct endpoint theirs, bool is_answer)
{
    struct rail *rail = connection->queue.rail;
    *(struct datagram *)rail->datagrams->letters.bytes =
        (struct datagram){connection_hello(connection, is_answer), rail->port.endpoint,
                          connection->queue.qp->qp_num, connection->first_psn};
    pthread_mutex_unlock(&connection_lock);
    int error = send_first_letter(rail, &theirs) ? 0 : errno;
    pthread_mutex_lock(&connection_lock);
    if (!error)
        return;
    because(&connection->trouble, CHECK_THE_FABRIC, "there is no path to it (%s)", strerror(error));
    if (connection->queue.path > 0) /* which is not worth another second of this thread */
        connection->deadline = 0;
}

static bool create_qp(struct connection *connection)
{
    if (!connection_create_qp(connection))
        return false;
    /* Not 0, so that late packets for an earlier queue pair with this number do not fit. */
    connection->first_psn = clock_now() & PSN_MASK;
    struct ibv_qp_attr initial = {.qp_state = IBV_QPS_INIT,
                                  .port_num = connection->queue.rail->port.number,
                                  .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ};
    return modify(connection->queue.qp, initial, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) ||
           connection_setback(connection, "prepare a queue pair");
}

static bool join_qp(struct connection *connection, const struct datagram *theirs)
{
    const struct rail *rail = connection->queue.rail;
    struct ibv_qp_attr to_receive = {
        .qp_state = IBV_QPS_RTR,
        .ah_attr = route_to(rail, &theirs->from),
        .path_mtu = MIN(rail->port.endpoint.mtu, theirs->from.mtu),
        .dest_qp_num = theirs->qp,
        .rq_psn = theirs->first_psn,
        .max_dest_rd_atomic = connection->read_depth,
        .min_rnr_timer = RNR_TIMER,
    };
    struct ibv_qp_attr to_send = {
        .qp_state = IBV_QPS_RTS,
        .sq_psn = connection->first_psn,
        .max_rd_atomic = connection->read_depth,
        .retry_cnt = RETRY_COUNT,
        .rnr_retry = RNR_RETRY_FOREVER,
        .timeout = ack_timeout(),
    };
    pthread_mutex_unlock(&connection_lock);
    bool joined = modify(connection->queue.qp, to_receive,
                         IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) &&
                  modify(connection->queue.qp, to_send,
                         IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                             IBV_QP_TIMEOUT);
    int error = errno;
    pthread_mutex_lock(&connection_lock);
    errno = error;
    return joined || connection_setback(connection, "connect a queue pair");
}

void direct_ask(struct connection *connection)
{
    if (connection->queue.qp || create_qp(connection))
        send_hello(connection, connection->theirs, false);
}

static void take_datagram(struct rail *rail, const struct datagram *datagram)
{
    struct connection *connection = connection_for(rail, &datagram->hello);
    if (!connection || connection->id)
        return;
    if (datagram->hello.is_answer) {
        if (join_qp(connection, datagram))
            connection_established(connection);
    } else if (connection->queue.qp || (create_qp(connection) && connection_post_receives(connection) &&
                                        join_qp(connection, datagram))) {
        send_hello(connection, datagram->from, true);
    }
}

void direct_serve(struct rail *rail)
{
    struct datagrams *datagrams = rail->datagrams;
    bool working = events_rearm(datagrams->events, datagrams->received);
    struct ibv_wc completion;
    int found = 0;
    while (working && (found = ibv_poll_cq(datagrams->received, 1, &completion)) > 0) {
        if (completion.status != IBV_WC_SUCCESS)
            continue; /* connections that are ready do not suffer, and new ones time out */
        struct letter *letter = (struct letter *)(uintptr_t)completion.wr_id;
        if (completion.byte_len == sizeof letter->routing + sizeof letter->datagram)
            take_datagram(rail, &letter->datagram);
        working = post_letter(datagrams, letter);
    }
    if (!working || found < 0)
        rail_failed(rail, "the queue pair for handshakes has failed");
}
