/* Connects to itself through librdmacm on iWARP, and breaks the rule that its argument names. */
#include "pair.h"
#include <rdma/rdma_cma.h>

static struct rdma_event_channel *events;

static struct rdma_cm_event *await_cm(enum rdma_cm_event_type type)
{
    struct rdma_cm_event *event;
    CHECK_EQUAL(rdma_get_cm_event(events, &event), 0);
    CHECK_EQUAL(event->event, type);
    return event;
}

static void attach(struct end *end, struct rdma_cm_id *id)
{
    struct ibv_qp_init_attr init = sizes(end, IBV_QPT_RC);
    CHECK_EQUAL(rdma_create_qp(id, pd, &init), 0);
    end->qp = id->qp;
}

/* Leaves the last event of the connector, which it returns, unacknowledged. */
static struct rdma_cm_id *connect_ends(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htobe32(INADDR_LOOPBACK)}};
    struct rdma_conn_param offer = {.responder_resources = 1, .initiator_depth = 1, .rnr_retry_count = 7};
    struct rdma_cm_id *listener, *connector;
    CHECK((events = rdma_create_event_channel()));
    CHECK_EQUAL(rdma_create_id(events, &listener, NULL, RDMA_PS_TCP), 0);
    CHECK(rdma_bind_addr(listener, (struct sockaddr *)&address) == 0 && rdma_listen(listener, 1) == 0);
    address.sin_port = rdma_get_src_port(listener);
    context = listener->verbs;
    open_ends();

    CHECK_EQUAL(rdma_create_id(events, &connector, NULL, RDMA_PS_TCP), 0);
    CHECK_EQUAL(rdma_resolve_addr(connector, NULL, (struct sockaddr *)&address, 1000), 0);
    rdma_ack_cm_event(await_cm(RDMA_CM_EVENT_ADDR_RESOLVED));
    CHECK_EQUAL(rdma_resolve_route(connector, 1000), 0);
    rdma_ack_cm_event(await_cm(RDMA_CM_EVENT_ROUTE_RESOLVED));
    attach(&near, connector);
    CHECK_EQUAL(rdma_connect(connector, &offer), 0);
    struct rdma_cm_event *request = await_cm(RDMA_CM_EVENT_CONNECT_REQUEST);
    attach(&far, request->id);
    CHECK(rdma_accept(request->id, &offer) == 0 && rdma_ack_cm_event(request) == 0);
    await_cm(RDMA_CM_EVENT_ESTABLISHED);
    await_cm(RDMA_CM_EVENT_ESTABLISHED);
    return connector;
}

int main(int argc, char **argv)
{
    const char *rule = argc == 2 ? argv[1] : "";
    struct rdma_cm_id *connector = connect_ends();
    if (strcmp(rule, "acceptor_first") == 0) {
        CHECK_EQUAL(post(&far, IBV_WR_RDMA_WRITE, 8, 0), EINVAL);
        CHECK_EQUAL(outcome(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
        CHECK_EQUAL(post(&far, IBV_WR_RDMA_WRITE, 8, 0), 0);
    } else if (strcmp(rule, "missing_receive") == 0) {
        CHECK_EQUAL(outcome(IBV_WR_SEND, 8), IBV_WC_REM_OP_ERR);
    } else if (strcmp(rule, "read_target") == 0) {
        CHECK_EQUAL(outcome(IBV_WR_RDMA_READ, 8), IBV_WC_SUCCESS);
        reregister(&near, IBV_ACCESS_LOCAL_WRITE);
        CHECK_EQUAL(outcome(IBV_WR_RDMA_READ, 8), IBV_WC_LOC_PROT_ERR);
    } else if (strcmp(rule, "lacking") == 0) {
        CHECK(!ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {1, 1, 0}}));
        CHECK_EQUAL(post(&near, IBV_WR_RDMA_WRITE_WITH_IMM, 8, 0), EINVAL);
        create_qp(&near, IBV_QPT_RC);
        CHECK_EQUAL(move(&near, towards(&far), IBV_QPS_INIT, TO_INIT), 0);
        CHECK_EQUAL(move(&near, towards(&far), IBV_QPS_RTR, TO_RTR), EINVAL);
    } else if (strcmp(rule, "unacknowledged") == 0) {
        rdma_destroy_qp(connector);
        rdma_destroy_id(connector);
    } else {
        return 2;
    }
    return 0;
}
