/* Packets between two ranks: a ring of stamped slots each way, and the baton. Long packets lie in a lane.
 *
 * A reader polls only the rings that it watches. It starts to watch one when its writer knocks, and stops
 * when it has many and that one has gone quiet, so a poll costs as much as there are active peers. */
#include "shm/shm.h"
#include "util/spin.h"

/* A stamp is | number of the packet | direction | size |. Numbers start at 1, so fresh memory has no packet.
 */
enum { SIZE_BITS = 20 };
#define SIZE_MASK ((UINT64_C(1) << SIZE_BITS) - 1)
#define DIRECTION_BIT (UINT64_C(1) << SIZE_BITS)
#define NEXT_NUMBER (DIRECTION_BIT << 1)

enum { BATCH = 64, ALWAYS_WATCHED = 8, POLLS_PER_SWEEP = 4096 };

void ring_connect(struct shm *shm, struct neighbour *neighbour, struct pair *pair)
{
    bool higher = shm->index > neighbour->index;
    neighbour->out = &pair->rings[higher];
    neighbour->in = &pair->rings[!higher];
    neighbour->baton = &pair->baton;
    neighbour->holds_baton = !higher;
    neighbour->write_stamp = NEXT_NUMBER | (higher ? DIRECTION_BIT : 0);
    neighbour->read_stamp = neighbour->write_stamp ^ DIRECTION_BIT;
}

/* Writing */

static bool ring_has_room(struct neighbour *to)
{
    if (likely(to->slots_written - to->slots_read_there < RING_SLOTS))
        return true;
    /* Acquire, paired with the release in read_packet(): the reader has finished with what we overwrite. */
    to->slots_read_there = atomic_load_explicit(&to->out->slots_read, memory_order_acquire);
    return to->slots_written - to->slots_read_there < RING_SLOTS;
}

static struct slot *slot_after_next(const struct neighbour *to)
{
    return &to->out->slots[to->write_at + 2 - (to->write_at + 2 < RING_SLOTS ? 0 : RING_SLOTS)];
}

void *ring_reserve(struct channel *channel, int peer, size_t size)
{
    struct shm *shm = shm_of(channel);
    struct neighbour *to = shm->neighbours[peer];
    /* A long packet takes so long to write that the reader's polling has the baton's line back by then. */
    if (to->holds_baton && size <= SLOT_ROOM)
        return (to->reserved = to->baton)->bytes;
    if (unlikely(!ring_has_room(to))) {
        shm->wants_room = true;
        return NULL;
    }
    to->reserved = &to->out->slots[to->write_at];
    if (size > SLOT_ROOM)
        return lane_reserve(shm, to, size);
    prefetch_for_writing(slot_after_next(to));
    return to->reserved->bytes;
}

COLD static void get_attention(struct shm *shm, struct neighbour *to)
{
    struct mailbox *mailbox = to->mailbox;
    if (!atomic_load_explicit(&to->out->watched, memory_order_relaxed)) {
        /* Sequentially consistent, as is doorbell_ring(): they order themselves against the sleeper's fence.
         */
        atomic_fetch_or(&mailbox->knocks[shm->index / 64], UINT64_C(1) << shm->index % 64);
        atomic_fetch_or(&mailbox->knocked_words, UINT64_C(1) << shm->index / 64);
    }
    if (atomic_load(&mailbox->sleep) != AWAKE)
        doorbell_ring(shm, mailbox);
}

bool ring_commit(struct channel *channel, int peer, size_t size)
{
    struct shm *shm = shm_of(channel);
    struct neighbour *to = shm->neighbours[peer];
    struct slot *slot = to->reserved;
    if (size > SLOT_ROOM) {
        slot->name = to->lane.reserved_name;
        slot->lane_end = to->lane.reserved_end;
    }
    /* Release, paired with the acquire in next_slot(): whoever sees the stamp sees the whole packet. */
    atomic_store_explicit(&slot->stamp, to->write_stamp | size, memory_order_release);
    to->write_stamp += NEXT_NUMBER;
    if (slot == to->baton) {
        to->holds_baton = false;
    } else {
        to->slots_written++;
        to->write_at = to->write_at + 1 == RING_SLOTS ? 0 : to->write_at + 1;
    }

    /* Paired with fence_heavy() in sweep() and doorbell_arm(). */
    fence_light(shm, to->mailbox);
    if (unlikely(!atomic_load_explicit(&to->out->watched, memory_order_relaxed) ||
                 atomic_load_explicit(&to->mailbox->sleep, memory_order_relaxed) != AWAKE))
        get_attention(shm, to);
    return true;
}

/* Reading */

static ALWAYS_INLINE bool holds_next(const struct neighbour *from, const struct slot *slot, size_t *size)
{
    uint64_t difference = atomic_load_explicit(&slot->stamp, memory_order_acquire) ^ from->read_stamp;
    *size = difference & SIZE_MASK;
    return difference <= SIZE_MASK;
}

static ALWAYS_INLINE struct slot *next_slot(const struct neighbour *from, size_t *size)
{
    if (!from->holds_baton && holds_next(from, from->baton, size))
        return from->baton;
    struct slot *slot = &from->in->slots[from->read_at];
    return holds_next(from, slot, size) ? slot : NULL;
}

__attribute__((noinline)) static bool read_long_packet(struct shm *shm, struct neighbour *from,
                                                       const struct slot *slot, size_t size)
{
    /* A reply is likely. This way the wait for its slot overlaps the wait for the packet. */
    prefetch_for_writing(&from->out->slots[from->write_at]);
    const void *packet = heap_map(&shm->channel, slot->name, size);
    if (unlikely(!packet))
        fatal_errno("map the shared memory of rank %d", from->rank);
    bool more = channel_deliver(from->rank, packet, size);
    if (slot->lane_end)
        atomic_store_explicit(&from->in->lane_read, slot->lane_end, memory_order_release);
    else
        lane_keep_block(shm, slot->name);
    return more;
}

/* Returns whether the core wants more. */
static ALWAYS_INLINE bool read_packet(struct shm *shm, struct neighbour *from, struct slot *slot, size_t size)
{
    bool more = size <= SLOT_ROOM ? channel_deliver(from->rank, slot->bytes, size)
                                  : read_long_packet(shm, from, slot, size);
    from->read_stamp += NEXT_NUMBER;
    if (slot == from->baton) {
        from->holds_baton = true;
    } else {
        from->read_at = from->read_at + 1 == RING_SLOTS ? 0 : from->read_at + 1;
        atomic_store_explicit(&from->in->slots_read, ++from->slots_read, memory_order_release);
    }
    return more;
}

static ALWAYS_INLINE bool read_ring(struct shm *shm, struct neighbour *from)
{
    size_t size;
    struct slot *slot = next_slot(from, &size);
    if (!slot)
        return false;
    for (int left = BATCH; read_packet(shm, from, slot, size) && --left && (slot = next_slot(from, &size));)
        continue;
    fence_light(shm, from->mailbox);
    if (unlikely(atomic_load_explicit(&from->mailbox->sleep, memory_order_relaxed) == ASLEEP_WANTING_ROOM))
        doorbell_ring(shm, from->mailbox);
    return true;
}

static void watch(struct shm *shm, struct neighbour *from)
{
    if (from->watched)
        return;
    from->watched = true;
    atomic_store_explicit(&from->in->watched, true, memory_order_relaxed);
    shm->watched[shm->watched_count++] = from;
}

COLD static void answer_knocks(struct shm *shm)
{
    struct mailbox *mailbox = shm->mailbox;
    for (uint64_t words = atomic_exchange(&mailbox->knocked_words, 0); words; words &= words - 1) {
        int word = __builtin_ctzll(words);
        for (uint64_t bits = atomic_exchange(&mailbox->knocks[word], 0); bits; bits &= bits - 1)
            watch(shm, shm_neighbour(shm, shm->ranks[64 * word + __builtin_ctzll(bits)]));
    }
}

/* Stops watching the rings that have been silent since the last sweep. */
COLD static void sweep(struct shm *shm)
{
    int count = shm->watched_count, silent = 0;
    shm->polls_since_sweep = 0;
    for (int i = 0; i < count; i++) {
        struct neighbour *from = shm->watched[i];
        if (from->stamp_at_sweep == from->read_stamp) {
            atomic_store_explicit(&from->in->watched, false, memory_order_relaxed);
            silent++;
        }
    }
    /* A writer that missed the change has stored its packet by the time this returns. */
    if (silent)
        fence_heavy(shm);
    shm->watched_count = 0;
    for (int i = 0; i < count; i++) {
        struct neighbour *from = shm->watched[i];
        from->watched = false;
        if (from->stamp_at_sweep != from->read_stamp || next_slot(from, &(size_t){0}))
            watch(shm, from);
        from->stamp_at_sweep = from->read_stamp;
    }
}

bool ring_poll(struct channel *channel)
{
    struct shm *shm = shm_of(channel);
    if (unlikely(atomic_load_explicit(&shm->mailbox->knocked_words, memory_order_relaxed)))
        answer_knocks(shm);
    if (unlikely(shm->watched_count > ALWAYS_WATCHED) && ++shm->polls_since_sweep == POLLS_PER_SWEEP)
        sweep(shm);
    bool any = false;
    for (int i = 0; i < shm->watched_count; i++)
        any |= read_ring(shm, shm->watched[i]);
    return any;
}
