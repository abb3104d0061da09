/* What it costs two processes to pass a cache line, with no MPI in the way. */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <time.h>

enum { HOP_LINES = 16, RING_SLOTS = 128 };

/* Twice a cache line, because CPUs fetch lines in pairs. */
struct line {
    _Alignas(128) atomic_ulong value;
};

/* Lives in memory that both sides map, and starts as zeros. */
struct hop_area {
    struct line shared[HOP_LINES];
    struct line ring[2][RING_SLOTS];
};

struct hopper {
    struct hop_area *area;
    int side; /* 0 or 1 */
    unsigned long turn;
};

/* Microseconds one way. Both sides call these together. */
double shared_line_hop(struct hopper *hopper); /* the two write one line in turn */
double ring_hop(struct hopper *hopper);        /* each writes the next slot of its own ring */

/* Seconds. MPI_Wtime is not used, because its cost and resolution differ between libraries. */
static inline double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Release, paired with the acquire in line_await(): the waiter sees what was written before. */
static inline void line_post(struct line *line, unsigned long value)
{
    atomic_store_explicit(&line->value, value, memory_order_release);
}

static inline void line_await(struct line *line, unsigned long value)
{
    for (unsigned spins = 1; atomic_load_explicit(&line->value, memory_order_acquire) < value; spins++)
        if (spins % 16384 == 0)
            sched_yield(); /* the other side may need this CPU */
}
