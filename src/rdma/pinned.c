#include "rdma/pinned.h"

#include "rdma/rdma.h"
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define MOST_BUFFER_BYTES (16 * MIB)
#define LEAST_MEMLOCK (256 * KIB) /* the smallest buffers, and room for an adapter's own queues */
#define HEADER_ROOM 256           /* for the core's header and ours, beside a round payload */
#define LARGE_FRAME (16 * KIB + HEADER_ROOM)
#define SMALL_FRAME (PACKET_LEAST + HEADER_ROOM)
#define MOST_WINDOW 64

char *pages_allocate(size_t size)
{
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    madvise(bytes, size, MADV_DONTFORK); /* or fork would copy every pinned page */
    return bytes;
}

bool pinned_allocate(struct pinned *pinned, struct ibv_pd *pd, size_t size, int access)
{
    size = roundup(size, (size_t)getpagesize());
    char *bytes = pages_allocate(size);
    if (!bytes)
        return false;
    struct ibv_mr *mr = verbs.reg_mr(pd, bytes, size, access);
    if (!mr) {
        munmap(bytes, size);
        return false;
    }
    *pinned = (struct pinned){bytes, size, mr};
    return true;
}

void pinned_free(struct pinned *pinned)
{
    if (!pinned->mr)
        return;
    verbs.dereg_mr(pinned->mr);
    munmap(pinned->bytes, pinned->size);
    *pinned = (struct pinned){0};
}

static size_t memlock_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return MIN(limit.rlim_cur, SIZE_MAX);
}

/* A privileged process is exempt from the limit. Only trying tells, since privileges inside a container do
 * not count. */
static size_t lockable_bytes(struct ibv_pd *pd)
{
    size_t limit = memlock_limit();
    struct pinned trial;
    if (limit > MOST_BUFFER_BYTES || !pinned_allocate(&trial, pd, limit + 1, IBV_ACCESS_LOCAL_WRITE))
        return limit;
    pinned_free(&trial);
    return SIZE_MAX;
}

static size_t clamp(size_t value, size_t least, size_t most)
{
    return MAX(least, MIN(value, most));
}

/* Our buffers take up to half of the limit and the program's a quarter. The rest is for the queues, which
 * adapters pin too. With more rails, the buffers' half leaves room for a second to carry frames. */
struct plan pinned_plan(const struct rail *rail, bool more_rails)
{
    const struct ibv_device_attr *device = &rail->port.limits;
    size_t limit = lockable_bytes(rail->pd), budget = MIN(limit / (more_rails ? 4 : 2), MOST_BUFFER_BYTES);
    size_t peers = MAX(rdma.job->size - 1, 1), most_for_one = MOST_WINDOW + SPARE_RECEIVES;

    /* iWARP ends a connection that finds the queue empty, as a shared one may be. */
    bool shared = device->max_srq > 0 && rail->port.endpoint.fabric != FABRIC_IWARP;
    size_t queues = shared ? 1 : peers, queue_bytes = budget * 5 / 8 / queues;
    size_t most = shared ? MIN(MIN(peers * most_for_one, 384), (size_t)device->max_srq_wr)
                         : MIN(most_for_one, (size_t)device->max_qp_wr);

    struct plan plan = {.shared_receives = shared};
    plan.frame_size = clamp(queue_bytes / 16 / 64 * 64, SMALL_FRAME, LARGE_FRAME);
    plan.receives =
        clamp(MIN(queue_bytes / plan.frame_size, device->max_cqe / 2 / queues), SPARE_RECEIVES + 2, most);
    plan.window = MIN(plan.receives - SPARE_RECEIVES, MOST_WINDOW);
    plan.sends = clamp(budget / 4 / plan.frame_size, 4, MIN(peers * 2 * MOST_WINDOW, 192));
    plan.rings = MIN(budget / 8 / (RING_SLOTS * sizeof(struct slot)), MIN(peers, MAX_RINGS));

    /* A slot of a send queue takes a power of two of bytes, of which an mlx5 adapter needs 36 for itself. */
    size_t send_queue_bytes = MIN(limit / 4, MOST_BUFFER_BYTES / 2) / peers;
    plan.depth = send_queue_bytes >= 32 * KIB ? 128 : 64;
    plan.max_inline = send_queue_bytes >= 16 * KIB ? MOST_INLINE : send_queue_bytes >= 8 * KIB ? 92 : 28;
    plan.user_bytes = limit - MIN(limit / 4 * 3, 2 * MOST_BUFFER_BYTES);
    return plan;
}

bool because_of_errno(struct reason *why, const char *what, const char *port)
{
    size_t limit = memlock_limit();
    if ((errno != ENOMEM && errno != EPERM) || limit == SIZE_MAX)
        return because(why, CHECK_THE_DEVICE, "cannot %s on %s: %s", what, port, strerror(errno));
    return because(why,
                   "Raise the limit: ulimit -l unlimited, memlock in /etc/security/limits.conf, or "
                   "LimitMEMLOCK=infinity for the service that starts the ranks.",
                   "cannot %s on %s: %s; locked memory is limited to %zu KiB, and RDMA needs %s %zu KiB",
                   what, port, strerror(errno), limit / KIB, limit < LEAST_MEMLOCK ? "about" : "up to",
                   (limit < LEAST_MEMLOCK ? LEAST_MEMLOCK : 2 * MOST_BUFFER_BYTES) / KIB);
}
