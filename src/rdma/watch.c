/* A thread that unmaps, moves or discards watched memory is stopped until the event has been read. So the
 * reader is a thread that never frees memory, and nobody frees memory while holding its lock. */
#include "rdma/watch.h"

#include "rdma/service.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_CHANGES 512

static int events_fd = -1, stop_fd = -1;
static pthread_t reader;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct span changes[MOST_CHANGES];
static int change_count;

static void note_change(const struct uffd_msg *event)
{
    struct span span = {event->arg.remove.start, event->arg.remove.end};
    if (event->event == UFFD_EVENT_REMAP)
        span = (struct span){event->arg.remap.from, event->arg.remap.from + event->arg.remap.len};
    if (change_count == 0)
        wake_rank(); /* to unpin the old pages */
    if (change_count == MOST_CHANGES)
        changes[change_count - 1] = (struct span){0, UINTPTR_MAX};
    else if (change_count == 0 || !span_contains(changes[change_count - 1], span))
        changes[change_count++] = span;
}

static void close_events(void)
{
    if (events_fd >= 0)
        close(events_fd);
    events_fd = -1;
}

static void *read_events(void *unused)
{
    struct pollfd sources[] = {{events_fd, POLLIN, 0}, {stop_fd, POLLIN, 0}};
    while (!sources[1].revents) {
        poll(sources, ARRAY_LENGTH(sources), -1);
        /* The read lets the other thread go on, so the lock must already keep it from looking. */
        pthread_mutex_lock(&lock);
        struct uffd_msg event;
        while (read(events_fd, &event, sizeof event) == sizeof event)
            note_change(&event);
        pthread_mutex_unlock(&lock);
    }
    close_events(); /* here, because a thread that ends discards its stack, which may be watched */
    return unused;
}

bool watch_start(void)
{
    /* Nothing is ever write-protected, so there are no faults: that mode only makes the memory watched. */
    struct uffdio_api api = {.api = UFFD_API,
                             .features = UFFD_FEATURE_PAGEFAULT_FLAG_WP | UFFD_FEATURE_EVENT_UNMAP |
                                         UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP};
    events_fd = syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    if (events_fd < 0)
        return false;
    stop_fd = eventfd(0, EFD_CLOEXEC);
    /* A child that kept the descriptor would keep our memory watched after the reader has gone. */
    if (stop_fd >= 0 && ioctl(events_fd, UFFDIO_API, &api) == 0 &&
        pthread_atfork(NULL, NULL, close_events) == 0 && start_thread(&reader, read_events, "minimpi-watch"))
        return true;
    close_events();
    if (stop_fd >= 0)
        close(stop_fd);
    return false;
}

void watch_stop(void)
{
    eventfd_write(stop_fd, 1);
    pthread_join(reader, NULL);
    close(stop_fd);
}

/* Widens the span to whole mappings, if all are private and anonymous: a file can lose its pages unreported.
 * Watching part of a mapping would split it, and the program could then no longer mremap it. */
static bool find_anonymous_mappings(struct span *span)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    struct span found = {span->start, span->start}, mapping;
    char sharing;
    uintmax_t inode;
    while (found.end < span->end && fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %*3c%c %*s %*s %ju%*[^\n]",
                                           &mapping.start, &mapping.end, &sharing, &inode) == 4) {
        if (mapping.end <= found.end)
            continue;
        if (mapping.start > found.end || sharing != 'p' || inode != 0)
            break;
        found = (struct span){MIN(found.start, mapping.start), mapping.end};
    }
    fclose(maps);
    bool covered = span_contains(found, *span);
    *span = found;
    return covered;
}

bool watch_span(struct span span)
{
    if (!find_anonymous_mappings(&span))
        return false;
    struct uffdio_register request = {.range = {span.start, span.end - span.start},
                                      .mode = UFFDIO_REGISTER_MODE_WP};
    return ioctl(events_fd, UFFDIO_REGISTER, &request) == 0;
}

static bool pop_change(struct span *span)
{
    pthread_mutex_lock(&lock);
    bool found = change_count > 0;
    if (found)
        *span = changes[--change_count];
    pthread_mutex_unlock(&lock);
    return found;
}

void watch_report(void (*changed)(struct span))
{
    /* An address can be in use again before its event is even queued. From the change until the event is
     * read, the kernel answers this empty request with EAGAIN instead of EINVAL. */
    while (ioctl(events_fd, UFFDIO_WRITEPROTECT, &(struct uffdio_writeprotect){0}) != 0 && errno == EAGAIN)
        sched_yield();
    for (struct span span; pop_change(&span);)
        changed(span);
}
