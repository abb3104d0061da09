/* Two queue pairs in one process, set up correctly, for programs that then break one rule. */
#ifndef VERBS_MODEL_PAIR_H
#define VERBS_MODEL_PAIR_H

#include "check.h"
#include <errno.h>
#include <infiniband/verbs.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { DEPTH = 4, BYTES = 8192 };
#define ANY_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)
#define TO_INIT (IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define TO_RTR                                                                                               \
    (IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |                          \
     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define TO_RTS                                                                                               \
    (IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |          \
     IBV_QP_TIMEOUT)

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct end {
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    struct ibv_mr *mr;
    char *bytes;
} near, far;

static inline void open_device(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    CHECK((context = ibv_open_device(devices[0])));
    ibv_free_device_list(devices);
}

static inline struct ibv_qp_init_attr sizes(const struct end *end, enum ibv_qp_type type)
{
    return (struct ibv_qp_init_attr){
        .send_cq = end->cq, .recv_cq = end->cq, .cap = {DEPTH, DEPTH, 1, 1, 0}, .qp_type = type};
}

/* All but the queue pairs. */
static inline void open_ends(void)
{
    CHECK((pd = ibv_alloc_pd(context)));
    for (int i = 0; i < 2; i++) {
        struct end *end = i ? &far : &near;
        end->bytes = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK((end->mr = ibv_reg_mr(pd, end->bytes, BYTES, ANY_ACCESS)));
        CHECK((end->cq = ibv_create_cq(context, DEPTH, NULL, ibv_create_comp_channel(context), 0)));
    }
    memset(near.bytes, 'n', BYTES);
}

static inline void create_qp(struct end *end, enum ibv_qp_type type)
{
    struct ibv_qp_init_attr init = sizes(end, type);
    CHECK((end->qp = ibv_create_qp(pd, &init)));
}

/* For every transition, on InfiniBand. */
static inline struct ibv_qp_attr towards(const struct end *other)
{
    struct ibv_port_attr port;
    CHECK_EQUAL(ibv_query_port(context, 1, &port), 0);
    return (struct ibv_qp_attr){.port_num = 1,
                                .qp_access_flags = ANY_ACCESS,
                                .path_mtu = IBV_MTU_256,
                                .ah_attr = {.dlid = port.lid, .port_num = 1},
                                .dest_qp_num = other->qp->qp_num,
                                .max_rd_atomic = 1,
                                .max_dest_rd_atomic = 1,
                                .min_rnr_timer = 1,
                                .timeout = 1};
}

static inline int move(const struct end *end, struct ibv_qp_attr attr, enum ibv_qp_state state, int mask)
{
    attr.qp_state = state;
    return ibv_modify_qp(end->qp, &attr, mask);
}

static inline void make_ready(const struct end *end, struct ibv_qp_attr attr)
{
    CHECK_EQUAL(move(end, attr, IBV_QPS_INIT, TO_INIT), 0);
    CHECK_EQUAL(move(end, attr, IBV_QPS_RTR, TO_RTR), 0);
    CHECK_EQUAL(move(end, attr, IBV_QPS_RTS, TO_RTS), 0);
}

static inline void reregister(struct end *end, int access)
{
    CHECK_EQUAL(ibv_dereg_mr(end->mr), 0);
    CHECK((end->mr = ibv_reg_mr(pd, end->bytes, BYTES, access)));
}

static inline int post_receive(const struct end *end, uint32_t length)
{
    struct ibv_sge sge = {(uintptr_t)end->bytes, length, end->mr->lkey};
    struct ibv_recv_wr wr = {.sg_list = &sge, .num_sge = 1}, *bad;
    return ibv_post_recv(end->qp, &wr, &bad);
}

static inline int post(const struct end *from, enum ibv_wr_opcode opcode, uint32_t length, unsigned flags)
{
    const struct end *to = from == &near ? &far : &near;
    struct ibv_sge sge = {(uintptr_t)from->bytes, length, from->mr->lkey};
    struct ibv_send_wr wr = {.sg_list = &sge, .num_sge = 1, .opcode = opcode, .send_flags = flags}, *bad;
    wr.wr.rdma.remote_addr = (uintptr_t)to->bytes;
    wr.wr.rdma.rkey = to->mr->rkey;
    return ibv_post_send(from->qp, &wr, &bad);
}

static inline enum ibv_wc_status await_completion(const struct end *end)
{
    struct ibv_wc wc;
    while (ibv_poll_cq(end->cq, 1, &wc) == 0)
        usleep(100);
    return wc.status;
}

static inline enum ibv_wc_status outcome(enum ibv_wr_opcode opcode, uint32_t length)
{
    CHECK_EQUAL(post(&near, opcode, length, IBV_SEND_SIGNALED), 0);
    return await_completion(&near);
}

static inline enum ibv_event_type await_event(void)
{
    struct ibv_async_event event;
    CHECK_EQUAL(ibv_get_async_event(context, &event), 0);
    ibv_ack_async_event(&event);
    return event.event_type;
}

#endif
