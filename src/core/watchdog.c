#include "core/peer.h"
#include "util/memory.h"
#include "util/settings.h"
#include <dirent.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#define WATCH_AFTER (100 * MILLISECOND)
#define PROBE_AFTER (2 * SECOND)

enum { MOST_PROBES = 8 };

/* The ids of this process's threads, ending in 0, but for those in `known`. NULL without /proc. */
static int *list_threads(const int *known, size_t *count)
{
    DIR *folder = opendir("/proc/self/task");
    if (!folder)
        return NULL;
    int *ids = allocate(1, sizeof *ids);
    *count = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        int id = (int)strtol(entry->d_name, NULL, 10);
        const int *other = known;
        while (*other && *other != id)
            other++;
        if (id && !*other) {
            ids = reallocate(ids, *count + 2, sizeof *ids);
            ids[(*count)++] = id;
            ids[*count] = 0;
        }
    }
    closedir(folder);
    return ids;
}

static size_t count_threads(const int *known)
{
    size_t count = SIZE_MAX;
    free(list_threads(known, &count));
    return count;
}

bool process_has_one_thread(void)
{
    return count_threads(&(int){0}) == 1;
}

void watchdog_configure(int status_fd, const char *(*name_of_label)(uint32_t), bool had_one_thread)
{
    self->watchdog.status_fd = status_fd;
    self->watchdog.name_of_label = name_of_label;
    /* Then every thread but this one was started by a library that we loaded. */
    if (had_one_thread)
        self->watchdog.library_threads = list_threads((int[]){gettid(), 0}, &(size_t){0});
}

bool watchdog_finds_rank_stuck(void)
{
    struct watchdog *watchdog = &self->watchdog;
    size_t waiting = 0;
    list_each (node, &watchdog->waits) {
        const struct wait *wait = container_of(node, struct wait, link);
        for (size_t i = 0; i < wait->count; i++)
            if (wait->requests[i] && request_complete(wait->requests[i]))
                return false;
        waiting++;
    }
    if (self->transfers_under_way)
        return false;
    return !self->lock.in_use ||
           count_threads(watchdog->library_threads ? watchdog->library_threads : &(int){0}) == waiting;
}

bool watchdog_send(struct peer *to, const void *header, size_t header_size, const void *data,
                   size_t data_size)
{
    char *packet = packet_reserve(to, header_size + data_size);
    if (!packet)
        return false;
    copy_bytes(packet, header, header_size);
    copy_bytes(packet + header_size, data, data_size);
    packet_commit(to, packet, header_size + data_size);
    to->packets_sent--;
    return true;
}

/* A channel may learn that a peer is gone only by sending to it. */
static void probe_awaited_peers(void)
{
    int probed[MOST_PROBES], count = 0;
    for (uint32_t id = 0; id < self->request_count && count < MOST_PROBES; id++) {
        const struct request *request = request_find(id);
        int rank = request && !request_complete(request) ? request_other_rank(request) : -1, seen = 0;
        while (seen < count && probed[seen] != rank)
            seen++;
        if (rank < 0 || seen < count)
            continue;
        probed[count++] = rank;
        watchdog_send(peer_at(rank), &(struct probe_packet){.kind = PACKET_PROBE},
                      sizeof(struct probe_packet), NULL, 0);
    }
}

void on_probe(struct peer *from, const struct probe_packet *packet, size_t data_size)
{
    (void)packet, (void)data_size;
    from->packets_received--;
}

static void answer_launcher(struct watchdog *watchdog)
{
    char asked[64];
    ssize_t length = read(watchdog->status_fd, asked, sizeof asked);
    if (length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR))
        watchdog->status_fd = -1;
    if (length <= 0)
        return;
    list_each (node, &watchdog->waits) {
        struct text text = {0};
        wait_describe(container_of(node, struct wait, link), &text);
        report("waiting in %s.", text.chars);
        free(text.chars);
    }
    send(watchdog->status_fd, "", 1, MSG_NOSIGNAL); /* a pipe takes no answer */
}

int64_t watchdog_look(struct wait *wait, int64_t now)
{
    struct watchdog *watchdog = &self->watchdog;
    if (now < wait->began + WATCH_AFTER)
        return wait->began + WATCH_AFTER;
    if (!wait->watched) {
        if (list_empty(&watchdog->waits))
            watchdog->next_probe = wait->began + PROBE_AFTER;
        wait->watched = true;
        list_append(&watchdog->waits, &wait->link);
        watchdog->changes++;
    }
    if (watchdog->status_fd >= 0)
        answer_launcher(watchdog);
    if (now >= watchdog->next_probe) {
        probe_awaited_peers();
        watchdog->next_probe = now + MAX(PROBE_AFTER, settings.timeout * SECOND / 4);
    }
    int64_t next = deadlock_look(now, container_of(watchdog->waits.previous, struct wait, link)->began);
    return MIN(next, watchdog->next_probe);
}

int watchdog_fd(const struct wait *wait)
{
    return wait->watched ? self->watchdog.status_fd : -1;
}

void watchdog_forget(struct wait *wait)
{
    list_remove(&wait->link);
    self->watchdog.changes++;
}

void watchdog_start(void)
{
    list_init(&self->watchdog.waits);
    self->watchdog.status_fd = -1;
}

void watchdog_stop(void)
{
    deadlock_stop();
    free(self->watchdog.library_threads);
}
