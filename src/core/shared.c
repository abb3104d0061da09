#include "core/shared.h"

#include "core/rank.h"
#include <stdlib.h>
#include <unistd.h>

/* Shorter messages travel in packets, wherever they lie. */
#define SHARE_FROM (16 * KIB)

void *shared_allocate(size_t size, uint64_t *name)
{
    return self->sharing ? self->sharing->ops->sharing->allocate(self->sharing, size, name) : NULL;
}

bool shared_release(void *memory)
{
    return self->sharing && self->sharing->ops->sharing->release(self->sharing, memory);
}

void *shared_map(uint64_t name, size_t size)
{
    return self->sharing ? self->sharing->ops->sharing->map(self->sharing, name, size) : NULL;
}

void shared_wake(int job_rank)
{
    self->sharing->ops->sharing->wake(self->sharing, job_rank);
}

void *message_memory_allocate(size_t size)
{
    /* A channel may pin this memory for good, so long blocks share no page with anything else. */
    size_t alignment = size >= SHARE_FROM ? (size_t)sysconf(_SC_PAGESIZE) : 64;
    size = roundup(MAX(size, 1), alignment);
    void *memory = size >= SHARE_FROM ? shared_allocate(size, &(uint64_t){0}) : NULL;
    if (!memory && posix_memalign(&memory, alignment, size) != 0)
        return NULL;
    for (int i = 0; i < self->job->channel_count; i++)
        if (self->job->channels[i]->ops->own)
            self->job->channels[i]->ops->own(self->job->channels[i], memory, size);
    return memory;
}

bool message_memory_free(void *memory)
{
    for (int i = 0; i < self->job->channel_count; i++)
        if (self->job->channels[i]->ops->disown)
            self->job->channels[i]->ops->disown(self->job->channels[i], memory);
    if (self->sharing && self->sharing->ops->sharing->holds(self->sharing, memory, 1))
        return shared_release(memory);
    free(memory);
    return true;
}
