/* Packets between two ranks: a ring of stamped slots each way, the baton, and a lane for long packets.
 *
 * A reader polls only the rings that it watches. It starts to watch one when its writer knocks, and stops
 * when it has many and that one has gone quiet, so a poll costs as much as there are active peers. */
#include "shm/shm.h"

/* A stamp is | number of the packet | direction | size |. Numbers start at 1, so fresh memory has no packet.
 */
enum { SIZE_BITS = 16 };
#define SIZE_MASK ((UINT64_C(1) << SIZE_BITS) - 1)
#define DIRECTION_BIT (UINT64_C(1) << SIZE_BITS)
#define NEXT_NUMBER (DIRECTION_BIT << 1)

enum { BATCH = 64, ALWAYS_WATCHED = 8, POLLS_PER_SWEEP = 4096 };

/* Every pair can have a narrow lane. Those that fill theirs get a wide one, while the rank has any left. */
#define WIDE_LANE (256 * KIB)
#define HEADER_ROOM LINE

void ring_start(struct shm *shm)
{
    shm->max_packet = (shm->count <= 32 ? 8 * KIB : 4 * KIB) + HEADER_ROOM;
    shm->wide_lanes_left = 2;
}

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

/* Packets still in the old lane are found by name, so it can be left at any time. */
COLD static bool lane_replace(struct shm *shm, struct lane *lane, size_t size)
{
    uint64_t name;
    char *memory = heap_allocate(&shm->channel, size, &name);
    if (memory)
        *lane = (struct lane){memory, name, size, 0, lane->written, lane->written};
    return memory;
}

/* How far the lane's position moves for a packet, including an end that is too short for it. */
static size_t lane_advance(const struct lane *lane, size_t size)
{
    return lane->offset + size > lane->size ? lane->size - lane->offset + size : size;
}

static bool lane_fits(const struct lane *lane, size_t size)
{
    return lane->written + lane_advance(lane, size) - lane->read <= lane->size;
}

__attribute__((noinline)) static bool lane_make_room(struct shm *shm, struct neighbour *to, size_t size)
{
    struct lane *lane = &to->lane;
    if (!lane->memory && !lane_replace(shm, lane, 2 * roundup(shm->max_packet, LINE)))
        fatal_errno("reserve shared memory for messages to rank %d", to->rank);
    /* Acquire: as in ring_has_room(). */
    uint64_t read = atomic_load_explicit(&to->out->lane_read, memory_order_acquire);
    lane->read = MAX(lane->read, read);
    if (lane_fits(lane, size))
        return true;
    if (lane->size == WIDE_LANE || !shm->wide_lanes_left)
        return false;
    shm->wide_lanes_left--;
    return lane_replace(shm, lane, WIDE_LANE);
}

static void *lane_reserve(struct shm *shm, struct neighbour *to, size_t size)
{
    struct lane *lane = &to->lane;
    size = roundup(size, LINE);
    if (unlikely(!lane_fits(lane, size)) && !lane_make_room(shm, to, size)) {
        shm->wants_room = true;
        return NULL;
    }
    lane->written += lane_advance(lane, size);
    lane->offset = (lane->offset + size > lane->size ? 0 : lane->offset) + size;
    return lane->memory + lane->offset - size;
}

void *ring_reserve(struct channel *channel, int peer, size_t size)
{
    struct shm *shm = shm_of(channel);
    struct neighbour *to = shm->neighbours[peer];
    if (to->holds_baton) {
        to->reserved = to->baton;
    } else if (likely(ring_has_room(to))) {
        to->reserved = &to->out->slots[to->write_at];
    } else {
        shm->wants_room = true;
        return NULL;
    }
    return size <= SLOT_ROOM ? to->reserved->bytes : lane_reserve(shm, to, size);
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
        slot->name = to->lane.name + to->lane.offset - roundup(size, LINE);
        slot->lane_end = to->lane.written;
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

/* Returns whether the core wants more. */
static ALWAYS_INLINE bool read_packet(struct shm *shm, struct neighbour *from, struct slot *slot, size_t size)
{
    const void *packet = size <= SLOT_ROOM ? slot->bytes : heap_map(&shm->channel, slot->name, size);
    if (unlikely(!packet))
        fatal_errno("map the shared memory of rank %d", from->rank);
    bool more = channel_deliver(from->rank, packet, size);

    from->read_stamp += NEXT_NUMBER;
    if (size > SLOT_ROOM)
        atomic_store_explicit(&from->in->lane_read, slot->lane_end, memory_order_release);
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
