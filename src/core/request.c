/* The pool of requests. They are found by id, so nothing from a peer or a program is taken for a pointer. */
#include "core/peer.h"
#include "util/memory.h"

enum { SLAB_REQUESTS = 64, MAX_REQUESTS = 1 << 22 };

COLD static void add_slab(void)
{
    uint32_t slabs = self->request_count / SLAB_REQUESTS;
    if (self->request_count >= MAX_REQUESTS)
        fatal("%s: %d requests are in use, which is the limit.\n"
              "Complete or free requests before starting more.",
              self->call, MAX_REQUESTS);
    if ((slabs & (slabs - 1)) == 0)
        self->request_slabs = reallocate(self->request_slabs, MAX(2 * slabs, 1), sizeof(struct request *));
    struct request *slab = self->request_slabs[slabs] = allocate(SLAB_REQUESTS, sizeof *slab);
    for (struct request *request = slab; request < slab + SLAB_REQUESTS; request++) {
        request->id = self->request_count++;
        list_init(&request->unflushed);
        if (request->id != REQUEST_SENT)
            list_append(&self->unused_requests, &request->link);
    }
}

static struct request *request_at(uintptr_t id)
{
    return &self->request_slabs[id / SLAB_REQUESTS][id % SLAB_REQUESTS];
}

struct request *request_find(uintptr_t id)
{
    return id < self->request_count && request_at(id)->kind != REQUEST_UNUSED ? request_at(id) : NULL;
}

ALWAYS_INLINE struct request *request_new(enum request_kind kind, struct comm *comm,
                                          const struct buffer *data)
{
    if (unlikely(list_empty(&self->unused_requests)))
        add_slab();
    /* The last one freed is the likeliest to be in the cache. */
    struct request *request = container_of(self->unused_requests.previous, struct request, link);
    list_remove(&request->link);
    request->kind = kind;
    request->holds = 1;
    request->error = MPI_SUCCESS;
    request->comm = comm;
    request->data = *data;
    request->call = self->call;
    request->cancelled = request->abandoned = request->synchronous = request->started = false;
    self->requests_in_use++;
    comm_hold(comm);
    if (unlikely(data->layout))
        type_hold(data->layout);
    return request;
}

static ALWAYS_INLINE void recycle(struct request *request)
{
    if (unlikely(request->detail)) {
        free(request->detail);
        request->detail = NULL;
    }
    if (unlikely(request->data.layout))
        type_release(request->data.layout);
    request->kind = REQUEST_UNUSED;
    request->generation++;
    self->requests_in_use--;
    list_append(&self->unused_requests, &request->link);
    comm_release(request->comm);
}

ALWAYS_INLINE void request_free(struct request *request)
{
    if (unlikely(!request_complete(request)))
        request->abandoned = true;
    else if (request->id != REQUEST_SENT)
        recycle(request);
}

static void unexpose(struct request *request)
{
    struct channel *channel = request->peer->channel;
    channel->ops->unexpose(channel, request->exposed);
    request->exposed = NULL;
}

COLD static void end_abandoned(struct request *request)
{
    if (request->error == MPI_ERR_TRUNCATE && request->kind == REQUEST_RECEIVE && request->label == 0)
        fatal(
            "%s: MPI_ERR_TRUNCATE: a message of %llu bytes from rank %d with tag %d does not fit the %zu bytes "
            "of a receive whose request was freed.\nReceive into a larger buffer.",
            request->call, (unsigned long long)request->message_size, request->envelope.source,
            request->envelope.tag, request->data.size);
    recycle(request);
}

ALWAYS_INLINE void request_release(struct request *request)
{
    if (--request->holds)
        return;
    self->activity++;
    if (unlikely(request->exposed))
        unexpose(request);
    if (unlikely(request->abandoned))
        end_abandoned(request);
}

int request_other_rank(const struct request *request)
{
    if (request->kind == REQUEST_TASK)
        return -1;
    if (request->kind == REQUEST_SEND || request->started)
        return request->peer->rank;
    return request->envelope.source < 0 ? -1 : request->comm->peers[request->envelope.source];
}

void request_expect(struct request *request, uint64_t size)
{
    request_hold(request);
    request->expecting = true;
    request->remaining = size;
}

void request_moved(struct request *request, uint64_t size)
{
    if (!request->expecting || size > request->remaining)
        bad_packet(request->peer, "it moves more than the message holds");
    request->remaining -= size;
    if (request->remaining == 0) {
        request->expecting = false;
        request_release(request);
    }
}

void requests_start(void)
{
    list_init(&self->unused_requests);
    add_slab();
    self->sent = request_at(REQUEST_SENT);
    self->sent->kind = REQUEST_SEND;
}

void requests_stop(void)
{
    for (uint32_t id = REQUEST_SENT + 1; id < self->request_count; id++)
        if (request_find(id))
            recycle(request_at(id));
    for (uint32_t slab = 0; slab < self->request_count / SLAB_REQUESTS; slab++)
        free(self->request_slabs[slab]);
    free(self->request_slabs);
    self->request_count = 0;
}
