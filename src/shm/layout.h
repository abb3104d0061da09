/* What lies in a node's one nameless file:
 *
 *     | a mailbox for each rank | a pair for each two ranks | a heap for each rank |
 *
 * The file is sparse. Each part is reserved before its first use, so touching it cannot raise SIGBUS. */
#ifndef SHM_LAYOUT_H
#define SHM_LAYOUT_H

#include "util/base.h"
#include <stdatomic.h>
#include <sys/un.h>

enum { SHM_WIRE_VERSION = 1 };

enum {
    LINE = 64,
    APART = 128, /* CPUs fetch lines in twos, so things with different writers stay this far apart */
    SLOT_ROOM = LINE - 8,
    RING_SLOTS = 88,
    MAX_NODE_RANKS = 4096,
};

/* One cache line that holds a packet, or says where in the writer's lane a longer one lies. The stamp has the
 * packet's number, direction and size, so the reader learns all it needs from one cache miss. */
struct slot {
    _Alignas(LINE) _Atomic uint64_t stamp;
    union {
        unsigned char bytes[SLOT_ROOM];
        struct {
            uint64_t name; /* in the heap */
            uint64_t
                lane_end; /* what to report once it is read; 0 if it is in a block, which the reader keeps */
        };
    };
};

/* One direction between two ranks. */
struct ring {
    struct slot slots[RING_SLOTS];
    /* Written by the reader at every packet; the writer looks only when it runs out of room. */
    _Alignas(APART) _Atomic uint64_t slots_read, lane_read;
    /* Whether the reader polls this ring. If not, the writer has to knock. */
    _Alignas(APART) atomic_bool watched;
};

struct pair {
    struct ring rings[2]; /* from the lower rank, and from the higher */
    /* One more slot, which belongs to whoever last read from it. A reply written to the line that brought the
     * request finds it in its own cache, which halves the time of a round trip. */
    _Alignas(APART) struct slot baton;
};

enum sleep { AWAKE, ASLEEP, ASLEEP_WANTING_ROOM };

struct mailbox {
    /* Constant once the rank has sent or received anything */
    _Alignas(APART) struct sockaddr_un doorbell;
    _Atomic uint32_t doorbell_size; /* 0 until then */
    int32_t pid;
    uint64_t cookie, cookie_address; /* to prove that `pid` names this rank */

    _Alignas(APART) atomic_bool waiting;
    _Alignas(APART) atomic_uint sleep;
    atomic_bool fences_remotely;
    /* A bit for each writer that has knocked, and one for each word of those. */
    _Alignas(APART) _Atomic uint64_t knocked_words, knocks[MAX_NODE_RANKS / 64];
};

#endif
