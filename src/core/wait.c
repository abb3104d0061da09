/* Waiting: spin, then yield, then sleep on every channel at once. */
#include "core/block.h"
#include "core/rank.h"
#include "util/settings.h"

/* How long nothing has to happen before each step. Waking costs tens of microseconds, so a rank with a CPU of
 * its own stays awake for far longer than that. */
#define YIELD_AFTER (100 * MICROSECOND)
#define SLEEP_AFTER (10 * MILLISECOND)
#define SLEEP_AFTER_IF_CROWDED (2 * MILLISECOND)
#define LONG_WAIT SECOND /* after which the rank goes back to sleep as soon as it would yield */

enum { SPINS_PER_LOOK_AT_CLOCK = 64, YIELDS_PER_LOOK_AT_CLOCK = 8 };

static enum block first_resort(void)
{
    if (settings.wait == WAITING_SLEEP)
        return BLOCK_SLEEP;
    return self->job->crowded ? BLOCK_YIELD : BLOCK_SPIN;
}

static enum block next_resort(struct wait *wait, int64_t now)
{
    if (!wait->quiet_since)
        wait->quiet_since = now;
    int64_t patience = now - wait->began > LONG_WAIT ? YIELD_AFTER
                       : self->job->crowded          ? SLEEP_AFTER_IF_CROWDED
                                                     : SLEEP_AFTER;
    if (now - wait->quiet_since >= patience && settings.wait != WAITING_SPIN)
        return BLOCK_SLEEP;
    return now - wait->quiet_since >= YIELD_AFTER ? BLOCK_YIELD : wait->how;
}

static void sleep_on_channels(int watchdog_fd, int64_t deadline)
{
    const struct job *job = self->job;
    struct pollfd fds[MAX_CHANNELS + 2] = {{.fd = watchdog_fd, .events = POLLIN}};
    size_t count = 1;
    uint64_t activity = self->activity;
    for (int i = 0; i < job->channel_count; i++) {
        struct alarm alarm = {-1, NEVER};
        if (!job->channels[i]->ops->arm(job->channels[i], &alarm))
            return;
        fds[count++] = (struct pollfd){.fd = alarm.fd, .events = POLLIN};
        deadline = MIN(deadline, alarm.deadline);
    }
    /* Whatever came before the channels were armed rang no bell. */
    progress();
    if (self->activity != activity)
        return;
    self->sleep_count++;
    if (self->lock.in_use)
        lock_sleep(fds, count, deadline);
    else
        block(BLOCK_SLEEP, fds, count, deadline);
}

/* Passes the time after a round in which nothing happened. */
static void rest(struct wait *wait)
{
    int64_t deadline = NEVER;
    wait->quiet_rounds++;
    if (wait->how == BLOCK_SLEEP || self->lock.sleeper ||
        wait->quiet_rounds % (wait->how == BLOCK_SPIN ? SPINS_PER_LOOK_AT_CLOCK : YIELDS_PER_LOOK_AT_CLOCK) ==
            0) {
        int64_t now = clock_now();
        uint64_t activity = self->activity;
        if (!wait->began)
            wait->began = now;
        enum block next = next_resort(wait, now);
        wait->how = MAX(wait->how, next);
        deadline = watchdog_look(wait, now);
        if (self->activity != activity)
            return;
    }
    if (unlikely(self->lock.sleeper))
        lock_follow_sleeper();
    else if (wait->how == BLOCK_SLEEP)
        sleep_on_channels(watchdog_fd(wait), deadline);
    else if (unlikely(self->lock.in_use))
        lock_pause(wait->how);
    else
        block(wait->how, NULL, 0, 0);
}

static ALWAYS_INLINE size_t first_complete(struct request *const *requests, size_t count)
{
    size_t i = 0;
    while (i < count && !(requests[i] && request_complete(requests[i])))
        i++;
    return i;
}

static ALWAYS_INLINE size_t wait_for_one_of(struct request *const *requests, size_t count)
{
    struct wait wait = {.requests = requests, .count = count, .call = self->call};
    size_t found;
    atomic_store_explicit(self->waiting, true, memory_order_relaxed);
    while ((found = first_complete(requests, count)) == count) {
        uint64_t activity = self->activity;
        progress();
        if (self->activity != activity) {
            if (unlikely(self->lock.in_use))
                lock_let_others_in();
            continue;
        }
        wait.quiet_since = 0;
        wait.quiet_rounds = 0;
        wait.how = first_resort();
        do {
            rest(&wait);
            if (self->activity == activity)
                progress();
        } while (self->activity == activity);
    }
    atomic_store_explicit(self->waiting, self->lock.resting || self->lock.sleeper, memory_order_relaxed);
    if (unlikely(wait.watched))
        watchdog_forget(&wait);
    return found;
}

size_t wait_any(struct request *const *requests, size_t count)
{
    return wait_for_one_of(requests, count);
}

__attribute__((noinline)) static void wait_for_incomplete(struct request *request)
{
    wait_for_one_of(&request, 1);
}

ALWAYS_INLINE void wait_request(struct request *request)
{
    if (!request_complete(request))
        wait_for_incomplete(request);
}

void progress_politely(void)
{
    uint64_t activity = self->activity;
    progress();
    if (self->activity != activity)
        return;
    if (self->lock.in_use)
        lock_pause(self->job->crowded || self->lock.sleeper ? BLOCK_YIELD : BLOCK_SPIN);
    else if (self->job->crowded)
        block(BLOCK_YIELD, NULL, 0, 0);
}
