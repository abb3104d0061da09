/* One round of progress: hear from the channels, retry what had no room, and step the tasks. */
#include "core/loopback.h"
#include "core/protocols.h"

static void step_task(struct request *task)
{
    if (task->step(task)) {
        list_remove(&task->link);
        request_release(task);
    }
}

NOINLINE static void retry_and_step(void)
{
    if (self->lock.sleeper)
        return;
    direct_retry_all();
    outbox_retry_all();
    /* A step may begin, finish or cancel other tasks, so the place in the list is kept by a marker. */
    struct list marker;
    for (struct list *node = self->tasks.next; node != &self->tasks;) {
        list_append(node->next, &marker);
        step_task(container_of(node, struct request, link));
        node = marker.next;
        list_remove(&marker);
    }
}

ALWAYS_INLINE void poll_channels(void)
{
    /* A poll could disarm a channel, so while a thread sleeps on them they are left to it. */
    if (unlikely(self->lock.sleeper))
        return;
    const struct job *job = self->job;
    for (int i = 0; i < job->channel_count; i++)
        self->activity += job->channels[i]->ops->poll(job->channels[i]);
    if (unlikely(loopback_pending(self->loopback)))
        self->activity += self->loopback->ops->poll(self->loopback);
}

ALWAYS_INLINE void progress(void)
{
    poll_channels();
    if (!list_empty(&self->backlogged_peers) || !list_empty(&self->stalled_transfers) ||
        !list_empty(&self->tasks))
        retry_and_step();
}

void task_start(struct request *task)
{
    list_append(&self->tasks, &task->link);
    step_task(task);
    if (unlikely(self->lock.sleeper))
        self->activity++;
}

struct request *task_begin(struct comm *comm, uint32_t label, bool (*step)(struct request *), void *state)
{
    struct request *task = request_new(REQUEST_TASK, comm, &(struct buffer){0});
    task->label = label;
    task->step = step;
    task->state = state;
    task_start(task);
    return task;
}

void task_advanced(void)
{
    self->watchdog.changes++;
    self->activity++;
}
