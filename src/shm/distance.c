/* Whether a neighbour's CPU shares a cache with ours. It is measured, since a virtual machine's topology is
 * made up and unbound ranks move. Only speed depends on the answer. */
#include "shm/shm.h"

/* A line crosses in about 20 ns within a cache, as timed here, and in 100 or more between caches. */
#define DISTANT_FROM 70
enum { SAMPLES_TO_AGREE = 2 };

COLD void distance_take_sample(struct neighbour *from)
{
    atomic_thread_fence(memory_order_seq_cst); /* or the load would queue behind our own stores */
    int64_t before = clock_now(), began = clock_now();
    (void)atomic_load_explicit(&from->in->sample, memory_order_acquire);
    bool distant = clock_now() - began - (began - before) >= DISTANT_FROM;
    if (distant == is_distant(from)) {
        from->dissenting_samples = 0;
    } else if (++from->dissenting_samples == SAMPLES_TO_AGREE) {
        from->dissenting_samples = 0;
        from->shm->counters[SHM_DISTANCE_CHANGES].value++;
        atomic_store_explicit(&from->out->distant, distant, memory_order_relaxed);
        atomic_store_explicit(&from->in->distant, distant, memory_order_relaxed);
    }
}
