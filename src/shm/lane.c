/* Room for packets that do not fit a slot. The reader finds each by name, so the writer is free to choose:
 *
 * - a block, which the reader then keeps and uses for a packet of its own. Like the baton, it is in the cache
 *   of whoever writes it next.
 * - one of the rank's few wide lanes, lent to the peers that it is sending long messages to.
 * - the pair's narrow lane, which is always there, so that no peer can hold up another. */
#include "shm/shm.h"

#include "util/copy.h"
#include "util/spin.h"
#include <sys/mman.h>

#define NARROW_PIECE (4 * KIB - LINE)
#define NARROW_LANE (3 * (NARROW_PIECE + LINE))
#define NARROW_EAGER_LIMIT (8 * KIB)
#define CROWDED_EAGER_LIMIT (32 * KIB)

/* A packet starts this far into a line, which puts its data on whole lines. */
enum { INDENT = LINE - PACKET_DATA_AT };

void lane_start(struct shm *shm)
{
    /* Wider is faster, but with many ranks memory matters more. */
    shm->wide_size = shm->count <= 8 ? 512 * KIB : 256 * KIB;
    /* The string move is slow to start, so it wants long pieces. */
    shm->piece = copy_skips_ownership ? shm->wide_size / 8 : 8 * KIB;
    shm->block_size = LINE + shm->wide_size / 8;
}

static bool is_wide(const struct lane *lane)
{
    return lane->stretch.size > NARROW_LANE;
}

void lane_connect(const struct shm *shm, struct neighbour *neighbour)
{
    bool wide = is_wide(&neighbour->lane);
    neighbour->link.max_packet = PACKET_DATA_AT + (wide ? shm->piece : NARROW_PIECE);
    /* A message that fits the lane needs nothing more from its sender. */
    neighbour->link.eager_limit = !wide               ? NARROW_EAGER_LIMIT
                                  : shm->job->crowded ? CROWDED_EAGER_LIMIT
                                                      : shm->wide_size / 2;
}

static bool stretch_allocate(struct shm *shm, struct stretch *stretch, size_t size)
{
    if (!stretch->memory && (stretch->memory = heap_allocate_from(shm, 0, size, &stretch->name))) {
        stretch->size = size;
        if (size == shm->wide_size)
            madvise(stretch->memory, size, MADV_POPULATE_WRITE); /* or each page would delay a message */
    }
    return stretch->memory;
}

/* Nothing unread may be in the new stretch. */
static void move_to(const struct shm *shm, struct neighbour *to, const struct stretch *stretch)
{
    struct lane *lane = &to->lane;
    lane->stretch = *stretch;
    lane->offset = 0;
    lane->read = lane->written;
    lane_connect(shm, to);
}

static uint64_t read_so_far(const struct neighbour *to)
{
    /* Acquire, paired with the release in read_long_packet(): the reader has finished with what we overwrite.
     */
    return atomic_load_explicit(&to->out->lane_read, memory_order_acquire);
}

static void borrow_wide_lane(struct shm *shm, struct neighbour *to)
{
    /* They are in the order of lending. */
    for (int i = 0; i < WIDE_LANES; i++) {
        struct wide_lane wide = shm->wide_lanes[i];
        if ((wide.user && read_so_far(wide.user) != wide.user->lane.written) ||
            !stretch_allocate(shm, &wide.stretch, shm->wide_size))
            continue;
        if (wide.user)
            move_to(shm, wide.user, &wide.user->lane.narrow);
        move_to(shm, to, &wide.stretch);
        for (; i + 1 < WIDE_LANES; i++)
            shm->wide_lanes[i] = shm->wide_lanes[i + 1];
        shm->wide_lanes[i] = (struct wide_lane){wide.stretch, to};
        return;
    }
}

/* How far the position moves for a packet, including an end of the stretch that is too short for it. */
static size_t advance_for(const struct lane *lane, size_t room)
{
    return lane->offset + room > lane->stretch.size ? lane->stretch.size - lane->offset + room : room;
}

static bool fits(const struct lane *lane, size_t room)
{
    return lane->written + advance_for(lane, room) - lane->read <= lane->stretch.size;
}

__attribute__((noinline)) static bool make_room(struct shm *shm, struct neighbour *to, size_t room)
{
    struct lane *lane = &to->lane;
    uint64_t read = read_so_far(to);
    lane->read = MAX(lane->read, read);
    if (!is_wide(lane) &&
        (room > NARROW_PIECE || (lane->stretch.memory && !fits(lane, room) && !shm->job->crowded)))
        borrow_wide_lane(shm, to);
    if (!lane->stretch.memory) {
        if (!stretch_allocate(shm, &lane->narrow, NARROW_LANE))
            fatal_errno("reserve shared memory for messages to rank %d", to->rank);
        move_to(shm, to, &lane->narrow);
    }
    return fits(lane, room);
}

static void *reserve_at(struct lane *lane, const struct stretch *stretch, size_t offset, uint64_t end)
{
    lane->reserved_name = stretch->name + offset + INDENT;
    lane->reserved_end = end;
    return stretch->memory + offset + INDENT;
}

COLD static void make_block(struct shm *shm)
{
    shm->blocks_made++;
    shm->blocks[0] = (struct stretch){0};
    shm->block_count = stretch_allocate(shm, &shm->blocks[0], shm->block_size);
}

void lane_keep_block(struct shm *shm, uint64_t name_inside)
{
    struct stretch block = {.name = name_inside - INDENT, .size = shm->block_size};
    block.memory = heap_map(&shm->channel, block.name, block.size);
    if (block.memory)
        shm->blocks[shm->block_count++] = block;
}

__attribute__((noinline)) void *lane_reserve(struct shm *shm, struct neighbour *to, size_t size)
{
    struct lane *lane = &to->lane;
    size_t room = roundup(INDENT + size, LINE);
    bool wants_wide = room > NARROW_PIECE && !is_wide(lane);
    prefetch_for_writing(to->reserved);
    if (unlikely(!shm->block_count && shm->blocks_made < OWN_BLOCKS))
        make_block(shm);
    if (shm->block_count && !wants_wide)
        return reserve_at(lane, &shm->blocks[--shm->block_count], 0, 0);

    if (unlikely(wants_wide || !fits(lane, room)) && !make_room(shm, to, room)) {
        shm->wants_room = true;
        return NULL;
    }
    size_t offset = lane->offset + room > lane->stretch.size ? 0 : lane->offset;
    lane->written += advance_for(lane, room);
    lane->offset = offset + room;
    /* Copies this short fetch each line before they write it, so start on the next packet's. */
    if (room > 2 * LINE && room <= 2 * KIB)
        for (size_t at = lane->offset; at < MIN(lane->offset + room, lane->stretch.size); at += LINE)
            prefetch_for_writing(lane->stretch.memory + at);
    return reserve_at(lane, &lane->stretch, offset, lane->written);
}
