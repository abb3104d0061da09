/* The shared-memory channel's own state, and what its files offer each other. */
#ifndef SHM_SHM_H
#define SHM_SHM_H

#include "core/channel.h"
#include "shm/layout.h"

/* Part of a heap. */
struct stretch {
    char *memory;
    uint64_t name;
    size_t size;
};

/* Where a writer puts packets that do not fit a slot: round and round a stretch. Positions count bytes and
 * never wrap. */
struct lane {
    struct stretch stretch, narrow;
    size_t offset;
    uint64_t written, read;
    uint64_t reserved_name, reserved_end; /* for the slot */
};

enum { WIDE_LANES = 3, OWN_BLOCKS = 4 };

struct wide_lane {
    struct stretch stretch;
    struct neighbour *user;
};

/* Another rank of the node. */
struct neighbour {
    /* Writing */
    struct ring *out;
    struct slot *baton, *reserved;
    bool holds_baton;
    unsigned write_at;
    uint64_t write_stamp, slots_written, slots_read_there;
    struct mailbox *mailbox;
    struct lane lane;

    /* Reading */
    struct ring *in;
    unsigned read_at;
    uint64_t read_stamp, slots_read;
    uint64_t stamp_at_sweep;
    bool watched;

    int rank, index; /* in the job, and on the node */
    enum { CMA_UNTRIED, CMA_WORKS, CMA_DENIED } cma;
    struct link link;
};

/* Our mappings of the start of one rank's heap. Each is larger than the one before, which stays valid. */
struct window {
    char *memory;
    size_t size;
    struct window *older;
};

enum shm_counter { SHM_DOORBELLS, SHM_CMA_CALLS, SHM_MAPPED_COPIES, SHM_COUNTERS };

struct shm {
    struct channel channel;
    const struct job *job;
    int index, count;              /* this rank among the node's */
    int *ranks;                    /* in the job, by index */
    int *index_of;                 /* by rank in the job */
    struct neighbour **neighbours; /* by rank in the job */

    int file;
    char *base; /* the mailboxes and pairs */
    size_t base_size, pair_size, pairs_at;
    struct mailbox *mailboxes, *mailbox;

    struct neighbour **watched;
    int watched_count;
    unsigned polls_since_sweep;
    struct wide_lane wide_lanes[WIDE_LANES];
    struct stretch *blocks; /* those that we hold, the last one read on top */
    size_t block_count, blocks_made;
    size_t wide_size, block_size; /* the same on all the node's ranks */
    size_t piece;                 /* of a long message in a wide lane */
    bool wants_room;

    int doorbell;
    int64_t next_roll_call;
    bool fences_remotely; /* membarrier(2) works here, in both directions */

    unsigned heap_bits; /* a name is a file offset: (index + 1) << heap_bits, plus the offset in that heap */
    struct window *windows; /* by index */
    struct extent *extents; /* what we have allocated, by offset */
    size_t extent_count;

    uint64_t cookie;
    struct counter counters[SHM_COUNTERS];
};

static inline struct shm *shm_of(struct channel *channel)
{
    return container_of(channel, struct shm, channel);
}

/* shm.c */
struct neighbour *shm_neighbour(struct shm *shm, int rank);

/* handoff.c: the node's first rank gives its file, or else the reason, to all the others. */
bool handoff(struct shm *shm, struct reason *why);

/* ring.c */
void ring_connect(struct shm *shm, struct neighbour *neighbour, struct pair *pair);
void *ring_reserve(struct channel *channel, int peer, size_t size);
bool ring_commit(struct channel *channel, int peer, size_t size);
bool ring_poll(struct channel *channel);

/* lane.c */
void lane_start(struct shm *shm);
void lane_connect(const struct shm *shm, struct neighbour *neighbour);
void lane_keep_block(struct shm *shm, uint64_t name_inside);
void *lane_reserve(struct shm *shm, struct neighbour *to, size_t size);

/* doorbell.c */
void doorbell_open(struct shm *shm);
bool doorbell_arm(struct channel *channel, struct alarm *alarm);
void doorbell_ring(struct shm *shm, struct mailbox *mailbox);
void doorbell_wake(struct channel *channel, int peer);

/* The two halves of a store-then-load handshake: one side stores a flag, fences heavily, and looks for work;
 * the other stores work, fences lightly, and looks at the flag. At least one sees the other's store. With
 * membarrier(2), the side that runs at every packet needs no fence instruction. */
void fence_heavy(const struct shm *shm);

static inline void fence_light(const struct shm *shm, const struct mailbox *other)
{
    if (likely(shm->fences_remotely && atomic_load_explicit(&other->fences_remotely, memory_order_relaxed)))
        atomic_signal_fence(memory_order_seq_cst);
    else
        atomic_thread_fence(memory_order_seq_cst);
}

/* heap.c */
void *heap_allocate(struct channel *channel, size_t size, uint64_t *name);
void *heap_allocate_from(struct shm *shm, uint64_t start, size_t size, uint64_t *name);
bool heap_release(struct channel *channel, void *memory);
void *heap_map(struct channel *channel, uint64_t name, size_t size);
uint64_t heap_name_of(const struct shm *shm, const void *memory, size_t size); /* 0 if not in our heap */
bool heap_holds(struct channel *channel, const void *memory, size_t size);
bool heap_reserve(const struct shm *shm, uint64_t offset, uint64_t size);
void heap_close(struct shm *shm);

/* transfer.c */
void transfer_start(struct shm *shm);
struct region *transfer_expose(struct channel *channel, int peer, void *memory, size_t size, bool writable);
void transfer_unexpose(struct channel *channel, struct region *region);
enum transfer_status transfer_get(struct channel *channel, struct transfer *transfer);
enum transfer_status transfer_put(struct channel *channel, struct transfer *transfer);

#endif
