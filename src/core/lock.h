/* MPI_THREAD_MULTIPLE: one recursive lock around the library, given up whenever a thread waits. At most one
 * thread sleeps on the channels; the others that wait sleep behind it. */
#ifndef CORE_LOCK_H
#define CORE_LOCK_H

#include "core/block.h"
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct lock {
    bool in_use;
    bool sleeper;       /* a thread sleeps on the channels */
    bool sleeper_woken; /* and `wake_fd` has been written */
    uint64_t activity_at_sleep;
    int wake_fd;
    int resting; /* threads in a wait that have given the lock up for a moment */
    atomic_int contenders;
    pthread_mutex_t mutex;
    pthread_cond_t sleeper_back;
};

void lock_start(void);
void lock_enter(void);
void lock_leave(void);

/* These give the lock up, however often this thread holds it, and take it again. */
void lock_pause(enum block how);
void lock_let_others_in(void);
void lock_sleep(struct pollfd *fds, size_t count, int64_t deadline); /* `fds` has room for one more */
void lock_follow_sleeper(void);

#endif
