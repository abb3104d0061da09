/* Looks after waits that last: says what they are for, probes their peers, and looks for deadlock. None of it
 * runs until a wait has gone on for a while. */
#ifndef CORE_WATCHDOG_H
#define CORE_WATCHDOG_H

#include "core/wait.h"

struct watchdog {
    struct list waits;
    uint64_t changes; /* events other than packets that could end a wait */
    int64_t next_probe;
    int status_fd;
    const char *(*name_of_label)(uint32_t label);
    int *library_threads; /* their ids, ending in 0; NULL if they cannot be told from the program's */
    struct deadlock *deadlock;
};

/* Call this before wire-up, and hand its answer on. */
bool process_has_one_thread(void);

/* Each byte read from `status_fd`, unless that is -1, makes a waiting rank print what for and write one back.
 */
void watchdog_configure(int status_fd, const char *(*name_of_label)(uint32_t), bool had_one_thread);

/* Called when a round of progress has left the wait with nothing to do. Returns when to call it again. */
int64_t watchdog_look(struct wait *wait, int64_t now);

/* The descriptor that should also end the wait's sleep, or -1. */
int watchdog_fd(const struct wait *wait);

void watchdog_forget(struct wait *wait);
void watchdog_start(void);
void watchdog_stop(void);

/* For deadlock.c: whether only another rank could end any thread's wait. */
bool watchdog_finds_rank_stuck(void);

/* Sends a packet that is left out of the counts, if there is room right now. */
bool watchdog_send(struct peer *to, const void *header, size_t header_size, const void *data,
                   size_t data_size);

/* deadlock.c */
int64_t deadlock_look(int64_t now, int64_t stuck_since);
void deadlock_stop(void);

#endif
