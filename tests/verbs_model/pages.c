/* Moves bytes as an adapter does: to and from the pages that were there at registration.
 *
 * io_uring pins its fixed buffers just as the RDMA core pins a region, so each region is one, and bytes cross
 * a pipe by fixed reads and writes. Where it cannot pin (read-only memory, or no io_uring), the region is
 * reached by its address, and a stale key is noticed only if nothing is mapped there. */
#include "model.h"
#include <fcntl.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { CHUNK = 32 << 10 }; /* fits any pipe */

/* Another process, or this one, as seen from here. */
static struct process {
    int pidfd, ring;
    char *queues;
    struct io_uring_sqe *entry;
} processes[MAX_NODES];

static struct io_uring_params layout;
static int wire[2];

int pages_open(bool pins)
{
    if (pipe2(wire, O_CLOEXEC | O_NONBLOCK))
        die("pipe: %m");
    if (!pins)
        return -1;
    int ring = syscall(SYS_io_uring_setup, 1, &layout);
    struct io_uring_rsrc_register table = {.nr = MAX_MRS, .flags = IORING_RSRC_REGISTER_SPARSE};
    return syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS2, &table, sizeof table) ? -1 : ring;
}

static struct process *process_of(const struct node *node)
{
    struct process *process = &processes[node->index];
    if (!process->pidfd && (process->pidfd = syscall(SYS_pidfd_open, node->pid, 0)) < 0 && errno != ESRCH)
        die("pidfd_open: %m");
    return process;
}

bool node_alive(const struct node *node)
{
    if (node == self)
        return true;
    struct pollfd ended = {process_of(node)->pidfd, POLLIN, 0};
    return ended.fd >= 0 && poll(&ended, 1, 0) <= 0;
}

static bool set_buffer(const struct mr *mr, struct iovec memory)
{
    struct io_uring_rsrc_update2 update = {.offset = mr->ibv.handle, .data = (uintptr_t)&memory, .nr = 1};
    return syscall(SYS_io_uring_register, self->ring, IORING_REGISTER_BUFFERS_UPDATE, &update,
                   sizeof update) == 1;
}

int pages_pin(struct mr *mr)
{
    if (!self->profile.pins)
        return 0;
    mr->pinned = set_buffer(mr, (struct iovec){mr->ibv.addr, mr->ibv.length});
    size_t skew = (uintptr_t)mr->ibv.addr % getpagesize();
    int advice = mr->access & IBV_ACCESS_LOCAL_WRITE ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
    if (mr->pinned || madvise((char *)mr->ibv.addr - skew, mr->ibv.length + skew, advice) == 0)
        return 0;
    return decline(EFAULT, "%zu bytes at %p are not mapped for this access", mr->ibv.length, mr->ibv.addr);
}

void pages_unpin(struct mr *mr)
{
    if (mr->pinned)
        set_buffer(mr, (struct iovec){0});
}

static bool map_ring(struct process *process, const struct node *node)
{
    process->ring = syscall(SYS_pidfd_getfd, process->pidfd, node->ring, 0);
    if (process->ring < 0)
        return false;
    int both = PROT_READ | PROT_WRITE;
    process->queues = mmap(NULL, getpagesize(), both, MAP_SHARED, process->ring, IORING_OFF_SQ_RING);
    process->entry = mmap(NULL, getpagesize(), both, MAP_SHARED, process->ring, IORING_OFF_SQES);
    if (process->queues == MAP_FAILED || process->entry == MAP_FAILED)
        die("cannot map an io_uring: %m");
    return true;
}

static ssize_t move_pinned(const struct process *process, struct span span, bool store)
{
    _Atomic unsigned *submitted = (void *)(process->queues + layout.sq_off.tail);
    _Atomic unsigned *reaped = (void *)(process->queues + layout.cq_off.head);
    _Atomic unsigned *finished = (void *)(process->queues + layout.cq_off.tail);
    const struct io_uring_cqe *results = (void *)(process->queues + layout.cq_off.cqes);
    *process->entry = (struct io_uring_sqe){.opcode = store ? IORING_OP_READ_FIXED : IORING_OP_WRITE_FIXED,
                                            .fd = wire[!store],
                                            .addr = span.address,
                                            .len = span.length,
                                            .buf_index = span.mr->ibv.handle};
    /* The lock makes the ring ours, but its last holder may have been killed half-way. */
    *reaped = *finished;
    *submitted = *(unsigned *)(process->queues + layout.sq_off.head) + 1;
    while (*reaped == *finished)
        if (syscall(SYS_io_uring_enter, process->ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) < 0 &&
            errno != EINTR)
            return -1;
    int result = results[(*reaped)++ % layout.cq_entries].res;
    errno = -result;
    return result;
}

/* Stores what is in the pipe, or loads the pipe. */
static void move(struct span span, bool store)
{
    static char bounce[CHUNK];
    ssize_t length = span.length, moved;
    struct process *process = span.mr ? process_of(span.mr->node) : NULL;
    struct iovec here = {bounce, length}, there = {(void *)span.address, length};
    if (!process) {
        moved = store ? read(wire[0], there.iov_base, length) : write(wire[1], there.iov_base, length);
    } else if (span.mr->pinned && (process->queues || map_ring(process, span.mr->node))) {
        moved = move_pinned(process, span, store);
    } else {
        if (store && read(wire[0], bounce, length) != length)
            die("the pipe ran dry");
        moved = (store ? process_vm_writev : process_vm_readv)(span.mr->node->pid, &here, 1, &there, 1, 0);
        if (moved < 0 && errno == ESRCH)
            moved = length; /* it has just ended, which the next request will find */
        if (!store && write(wire[1], bounce, length) != length)
            die("the pipe is full");
    }
    if (moved != length)
        die("cannot reach %zd registered bytes at %p, so the key is stale: %m", length, there.iov_base);
}

void pages_copy(struct span *to, struct span *from, uint64_t length)
{
    while (length) {
        while (!to->length)
            to++;
        while (!from->length)
            from++;
        uint64_t chunk = MIN(MIN(length, CHUNK), MIN(to->length, from->length));
        move((struct span){from->mr, from->address, chunk}, false);
        move((struct span){to->mr, to->address, chunk}, true);
        *from = (struct span){from->mr, from->address + chunk, from->length - chunk};
        *to = (struct span){to->mr, to->address + chunk, to->length - chunk};
        length -= chunk;
    }
}
