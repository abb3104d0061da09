#include "rdma/rail.h"

#include "rdma/connection.h"
#include "util/memory.h"
#include "util/settings.h"
#include <errno.h>
#include <fcntl.h>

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
static bool create_cq(struct rail *rail)
{
    const struct ibv_device_attr *device = &rail->port.limits;
    const struct plan *plan = &rdma.plan;
    int queues = plan->shared_receives ? 1 : MAX(rdma.job->size - 1, 1);
    rail->receive_room = MIN(queues, device->max_cqe * INT64_C(3) / 4 / plan->receives);
    int receives = rail->receive_room * plan->receives;
    int sends =
        MIN(MAX(8 * plan->sends, 2 * MIN(plan->depth, device->max_qp_wr)), device->max_cqe - receives);
    rail->completion_room = rail->completion_limit = sends / 2;

    return (rail->events = events_create(rail->context)) &&
           (rail->cq = verbs.create_cq(rail->context, receives + sends, NULL, rail->events, 0));
}

bool rail_prepare_for_frames(struct rail *rail, struct reason *why)
{
    const struct plan *plan = &rdma.plan;
    const char *name = rail->port.name;
    if (rail->mr)
        return rail->carries_frames || because(why, CHECK_THE_DEVICE, "%s has no buffers", name);
    if (!(rail->mr = verbs.reg_mr(rail->pd, rdma.memory, rdma.memory_size,
                                  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)))
        return because_of_errno(why, "register buffers", name);
    if (plan->shared_receives) {
        struct ibv_srq_init_attr shared = {.attr = {.max_wr = plan->receives, .max_sge = 1}};
        if (!(rail->srq = verbs.create_srq(rail->pd, &shared)))
            return because_of_errno(why, "create the receive queue", name);
        if (!pinned_allocate(&rail->receives, rail->pd, plan->receives * plan->frame_size,
                             IBV_ACCESS_LOCAL_WRITE))
            return because_of_errno(why, "register receive buffers", name);
        if (!receive_post_all(rail, NULL, &rail->receives))
            return because_of_errno(why, "post a receive", name);
    }
    rail->carries_frames = true;
    return true;
}

static void rail_close(struct rail *rail)
{
    direct_close(rail);
    pinned_free(&rail->scratch);
    if (rail->srq)
        verbs.destroy_srq(rail->srq);
    pinned_free(&rail->receives);
    if (rail->mr)
        verbs.dereg_mr(rail->mr);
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
static bool rail_open(struct rail *rail, bool more_rails, struct reason *why)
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
        rdma.plan = pinned_plan(rail, more_rails);
    if (!create_cq(rail))
        return because_of_errno(why, "create the completion queue", name);
    if ((rail->index > 0 || more_rails) && !pinned_allocate(&rail->scratch, rail->pd, 1, WRITABLE_ACCESS))
        return because_of_errno(why, "register buffers", name);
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
        if (rail_open(rail, i + 1 < count && ports[i + 1].preference == ports[i].preference, why))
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
