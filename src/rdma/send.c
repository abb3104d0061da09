/* Packs the core's packets into frames, and posts them. A packet leaves at once, except in a burst: then it
 * shares a frame with those that follow, until the frame is full or the rank polls. */
#include "rdma/connection.h"
#include "rdma/probe.h"
#include "rdma/ring.h"
#include "util/memory.h"

#define BUSY_GAP (50 * MICROSECOND) /* after a longer pause, the queue has surely run dry */

struct buffer {
    struct work work; /* its `next` also links the spare buffers */
    char *bytes;
    struct peer *peer; /* while posted */
};

static struct buffer *buffers;
static struct work *spare;
static bool unsignalled_buffers; /* some may be waiting for a completion that nobody has asked for */

static void release_buffer(struct work *work)
{
    container_of(work, struct buffer, work)->peer = NULL;
    work->next = spare;
    spare = work;
}

void send_open(char *memory)
{
    buffers = allocate(rdma.plan.sends, sizeof *buffers);
    for (int i = 0; i < rdma.plan.sends; i++) {
        buffers[i] = (struct buffer){.work.done = release_buffer, .bytes = memory + i * rdma.plan.frame_size};
        release_buffer(&buffers[i].work);
    }
}

void send_close(void)
{
    free(buffers);
    buffers = NULL;
    spare = NULL;
}

/* Asks for the completions that free the buffers of unsignalled frames. */
COLD static void call_in_buffers(void)
{
    tally(COUNT_STALLS_BUFFER);
    if (!unsignalled_buffers)
        return;
    unsignalled_buffers = false;
    for (struct buffer *buffer = buffers; buffer < buffers + rdma.plan.sends; buffer++) {
        struct peer *peer = buffer->peer;
        struct queue *queue = peer ? peer->queue : NULL;
        if (!queue || (int32_t)(buffer->work.number - queue->signalled) <= 0)
            continue;
        if (!probe(queue))
            unsignalled_buffers = true;
    }
}

static ALWAYS_INLINE bool start_batch(struct peer *peer)
{
    if (unlikely(!spare)) {
        call_in_buffers();
        return false;
    }
    peer->batch = container_of(spare, struct buffer, work);
    peer->filled = 0;
    spare = spare->next;
    return true;
}

static ALWAYS_INLINE bool fits_ring(const struct peer *peer, size_t size)
{
    return peer->lent.slots > 0 && size <= SLOT_SIZE && !peer->after_put &&
           *peer->lent.announced == peer->lent.closes;
}

/* The queue must have room. */
static ALWAYS_INLINE void post_batch(struct peer *peer)
{
    struct queue *queue = peer->queue;
    struct buffer *buffer = peer->batch;
    struct trailer *trailer = (struct trailer *)(buffer->bytes + peer->filled);
    size_t size = peer->filled + sizeof *trailer;
    trailer->news = peer->news;
    trailer->news.size = size;
    peer->news = (struct news){.sequence = peer->news.sequence + 1};
    peer->batch = NULL;

    enum ibv_wr_opcode opcode;
    if (fits_ring(peer, size)) {
        opcode = IBV_WR_RDMA_WRITE;
        unsigned written = peer->lent.written++;
        peer->lent.slots--;
        trailer->news.lap = ring_lap(written);
        if (!peer->lent.in_order)
            trailer->checksum = frame_checksum(buffer->bytes, trailer, trailer->news);
        queue_set_remote(queue, peer->lent.address + (written % RING_SLOTS + 1) * SLOT_SIZE - size,
                         queue->mailbox_key);
        tally(COUNT_RING_FRAMES);
    } else {
        opcode = IBV_WR_SEND;
        trailer->rank = rdma.job->rank;
        peer->credits -= !(trailer->news.signals & SIGNAL_FREE);
        peer->after_put = false;
    }

    queue_set_local(queue, buffer->bytes, size, queue->rail->mr->lkey);
    if (size <= queue->max_inline) {
        queue_post(queue, opcode, IBV_SEND_INLINE, NULL);
        release_buffer(&buffer->work);
    } else {
        queue_post(queue, opcode, 0, &buffer->work);
        buffer->peer = peer;
        unsignalled_buffers = true;
    }
}

static __attribute__((noinline)) bool try_post_batch(struct peer *peer)
{
    if (!queue_has_room(peer->queue, 1))
        return false;
    post_batch(peer);
    return true;
}

static bool has_credit(struct peer *peer)
{
    if (!peer->queue) {
        if (!peer->connections[0])
            peer->connections[0] = connection_want(peer, 0);
        if (connection_ready(peer->connections[0]))
            peer_connected(peer, peer->connections[0]);
    }
    if (peer->credits > 0)
        return true;
    tally(peer->queue ? COUNT_STALLS_CREDIT : COUNT_STALLS_CONNECTING);
    probe_silent_queues(); /* for a rank that polls too seldom to get to it */
    return false;
}

static __attribute__((noinline)) void *reserve_slowly(struct peer *peer, size_t size)
{
    if (peer->batch && peer->filled + prefixed_size(size) > peer->capacity && !try_post_batch(peer))
        return NULL;
    if (!peer->batch && !(has_credit(peer) && start_batch(peer)))
        return NULL;
    return peer->batch->bytes + peer->filled + sizeof(packet_prefix);
}

void *send_reserve(struct channel *channel, int rank, size_t size)
{
    (void)channel;
    struct peer *peer = rdma.peers[rank];
    if (unlikely(peer->batch || peer->credits == 0 || !spare))
        return reserve_slowly(peer, size);
    start_batch(peer);
    return peer->batch->bytes + sizeof(packet_prefix);
}

void send_news_soon(struct peer *peer)
{
    if (list_empty(&peer->waiting))
        list_append(&rdma.waiting, &peer->waiting);
}

static __attribute__((noinline)) bool commit_when_busy(struct peer *peer, size_t size)
{
    bool fits_another = peer->filled + prefixed_size(size) <= peer->capacity;
    bool worth_holding = fits_another && (peer->held || clock_now() - peer->posted_at < BUSY_GAP);
    if (!worth_holding && try_post_batch(peer)) {
        peer->posted_at = clock_now();
        return true;
    }
    peer->held = true;
    send_news_soon(peer);
    return false;
}

bool send_commit(struct channel *channel, int rank, size_t size)
{
    (void)channel;
    struct peer *peer = rdma.peers[rank];
    *(packet_prefix *)(peer->batch->bytes + peer->filled) = size;
    peer->filled += prefixed_size(size);
    tally(COUNT_PACKETS);
    peer->burst = peer->burst_poll == rdma.polls ? peer->burst + 1 : 1;
    peer->burst_poll = rdma.polls;
    if (unlikely(peer->burst > peer->burst_limit || !queue_has_room(peer->queue, 1)))
        return commit_when_busy(peer, size);
    post_batch(peer);
    return true;
}

/* Sends an empty frame if the peer needs our news. False if that has to wait. */
static bool try_post_news(struct peer *peer)
{
    bool owing = 2 * peer->news.credits >= rdma.plan.window || 2 * peer->news.slots >= RING_SLOTS;
    if (!owing && !peer->news.signals)
        return true;
    if (!(owing || peer->credits > 0) || !queue_has_room(peer->queue, 1) || !start_batch(peer))
        return false;
    peer->news.signals |= owing ? SIGNAL_FREE : 0;
    tally(COUNT_EMPTY_FRAMES);
    return try_post_batch(peer);
}

bool send_waiting(void)
{
    bool sent = false;
    list_each (node, &rdma.waiting) {
        struct peer *peer = container_of(node, struct peer, waiting);
        if (peer->batch ? try_post_batch(peer) : try_post_news(peer)) {
            list_remove(node);
            sent = true;
        }
        if (peer->held && !peer->batch) {
            peer->held = false;
            channel_flushed(peer->rank);
            sent = true;
        }
    }
    return sent;
}
