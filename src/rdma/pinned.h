/* The channel's own registered memory, and how the limit on locked memory is shared out. */
#ifndef RDMA_PINNED_H
#define RDMA_PINNED_H

#include "rdma/library.h"

struct rail;

struct pinned {
    char *bytes;
    size_t size;
    struct ibv_mr *mr;
};

struct plan {
    bool shared_receives; /* one queue for all peers, or one for each */
    size_t frame_size;
    int receives; /* buffers in a receive queue */
    int window;   /* credits for each peer */
    int sends;    /* buffers for all peers */
    int rings;
    int depth; /* of a send queue */
    uint32_t max_inline;
    size_t user_bytes; /* of the program's memory that may be registered at one time */
};

#define MOST_INLINE 220
#define WRITABLE_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

/* Zeroed pages that a child does not inherit, or NULL with errno. */
char *pages_allocate(size_t size);

/* The same, registered. False with errno on failure. */
bool pinned_allocate(struct pinned *pinned, struct ibv_pd *pd, size_t size, int access);
void pinned_free(struct pinned *pinned);

/* `rail` is the first, and needs only its protection domain so far. */
struct plan pinned_plan(const struct rail *rail, bool more_rails);

#define CHECK_THE_DEVICE "Check the device with ibv_devinfo, and the kernel's log."

/* Like because(), for a verb that failed with errno: "cannot WHAT on PORT". Explains a lack of memlock. */
bool because_of_errno(struct reason *why, const char *what, const char *port);

#endif
