#include "rdma/rail.h"

#include "rdma/connection.h"
#include "util/memory.h"
#include "util/settings.h"
#include <errno.h>
#include <fcntl.h>

#define SIGNAL_EVERY 32
#define EXTRA_RAIL_DEPTH 32

struct ibv_comp_channel *events_create(struct ibv_context *context)
{
    struct ibv_comp_channel *events = verbs.create_comp_channel(context);
    if (events)
        fcntl(events->fd, F_SETFL, O_NONBLOCK);
    return events;
}

bool events_rearm(struct ibv_comp_channel *events, struct ibv_cq *cq)
{
    struct ibv_cq *source;
    void *unused;
    while (verbs.get_cq_event(events, &source, &unused) == 0)
        verbs.ack_cq_events(source, 1);
    return (errno = ibv_req_notify_cq(cq, 0)) == 0;
}

/* A completion queue that overflows is dead, and the largest cannot hold a request for every slot of every
 * send queue. So the signalled ones are rationed, with room left for a broken connection to flush. */
static bool create_queues(struct rail *rail)
{
    const struct ibv_device_attr *device = &rail->port.limits;
    const struct plan *plan = &rdma.plan;
    bool first = rail->index == 0;
    rail->depth = MIN(first ? plan->depth : EXTRA_RAIL_DEPTH, device->max_qp_wr);
    rail->max_inline = first ? MIN(plan->max_inline, rail->port.max_inline) : 0;
    rail->signal_every = MIN(SIGNAL_EVERY, MIN((int)rail->depth, plan->sends) / 2);

    int queues = !first ? 0 : plan->shared_receives ? 1 : MAX(rdma.job->size - 1, 1);
    rail->receive_room = MIN(queues, device->max_cqe * INT64_C(3) / 4 / plan->receives);
    int receives = rail->receive_room * plan->receives;
    int sends = MIN(MAX(8 * plan->sends, 2 * (int)rail->depth), device->max_cqe - receives);
    rail->completion_room = rail->completion_limit = sends / 2;

    if (!(rail->events = events_create(rail->context)) ||
        !(rail->cq = verbs.create_cq(rail->context, receives + sends, NULL, rail->events, 0)))
        return false;
    if (!first)
        return pinned_allocate(&rail->scratch, rail->pd, 1, WRITABLE_ACCESS);
    struct ibv_srq_init_attr shared = {.attr = {.max_wr = plan->receives, .max_sge = 1}};
    return !plan->shared_receives || (rail->srq = verbs.create_srq(rail->pd, &shared));
}

struct ibv_qp_init_attr rail_qp_attributes(const struct rail *rail)
{
    return (struct ibv_qp_init_attr){
        .send_cq = rail->cq,
        .recv_cq = rail->cq,
        .srq = rail->srq,
        .cap = {.max_send_wr = rail->depth,
                .max_recv_wr = rail->srq          ? 0
                               : rail->index == 0 ? rdma.plan.receives
                                                  : 1,
                .max_send_sge = 1,
                .max_recv_sge = rail->srq ? 0 : 1,
                .max_inline_data = rail->max_inline},
        .qp_type = IBV_QPT_RC,
    };
}

static void rail_close(struct rail *rail)
{
    direct_close(rail);
    pinned_free(&rail->scratch);
    if (rail->srq)
        verbs.destroy_srq(rail->srq);
    if (rail->cq)
        verbs.destroy_cq(rail->cq);
    if (rail->events)
        verbs.destroy_comp_channel(rail->events);
    if (rail->pd)
        verbs.dealloc_pd(rail->pd);
    if (rail->listener)
        rdmacm.destroy_id(rail->listener);
    else if (rail->context)
        verbs.close_device(rail->context);
}

/* Offers both ways to connect where it can, since the peer may have only one. */
static bool rail_open(struct rail *rail, struct reason *why)
{
    const char *name = rail->port.name;
    bool iwarp = rail->port.endpoint.fabric == FABRIC_IWARP;
    bool may_be_direct = !iwarp && settings.rdma_connect != RDMA_CONNECT_CM;
    /* librdmacm chooses its own GID. */
    bool direct_only =
        settings.rdma_connect == RDMA_CONNECT_DIRECT || (may_be_direct && settings.rdma_gid != SETTING_AUTO);
    if (iwarp && direct_only)
        return because(why, "Unset MINIMPI_RDMA_CONNECT.",
                       "%s is iWARP, which connects only through librdmacm", name);
    if (!direct_only && !cm_listen(rail, why) && !may_be_direct)
        return false;

    rail->context = rail->listener ? rail->listener->verbs : verbs.open_device(rail->port.device);
    if (!rail->context || !(rail->pd = verbs.alloc_pd(rail->context)))
        return because_of_errno(why, "open the device", name);
    fcntl(rail->context->async_fd, F_SETFL, O_NONBLOCK);
    if (rail->index == 0)
        rdma.plan = pinned_plan(rail);
    if (!create_queues(rail))
        return because_of_errno(why, "create the queues", name);
    if (may_be_direct && !direct_open(rail))
        return because_of_errno(why, "create the queue pair for handshakes", name);
    return true;
}

bool rails_open(struct reason *why)
{
    struct ibv_device **devices = verbs.get_device_list(NULL);
    int count;
    struct port *ports = ports_find(devices, &count, why);
    for (int i = 0; i < count && rdma.rail_count < MAX_RAILS; i++) {
        /* Stripes are equal, so a slower rail would hold the others back. */
        if (rdma.rail_count > 0 && ports[i].preference < rdma.rails[0].port.preference)
            break;
        struct rail *rail = &rdma.rails[rdma.rail_count];
        *rail = (struct rail){.index = rdma.rail_count, .port = ports[i]};
        if (rail_open(rail, why))
            rdma.rail_count++;
        else
            rail_close(rail);
    }
    free(ports);
    if (devices)
        verbs.free_device_list(devices);
    return rdma.rail_count > 0;
}

void rails_close(void)
{
    while (rdma.rail_count > 0)
        rail_close(&rdma.rails[--rdma.rail_count]);
    cm_close();
}
