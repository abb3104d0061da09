/* Entering and leaving an MPI call. */
#include "mpi/call.h"

#include "core/rank.h"
#include "mpi/lifetime.h"

_Atomic enum phase phase = NOT_STARTED;

/* Before MPI_Init and after MPI_Finalize nothing says that threads keep out of each other's way. */
static pthread_mutex_t outside_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* This thread's outermost call; a callback may make others inside it. */
static _Thread_local struct {
    unsigned depth;
    const char *name;
    int64_t began;
} traced;

NOINLINE static enum guard guard_call(const char *name, bool anytime)
{
    enum phase now = phase;
    if (now == RUNNING_GUARDED) {
        if (self->lock.in_use)
            lock_enter();
        if (self->trace && traced.depth++ == 0) {
            traced.name = name;
            traced.began = clock_now();
        }
        return GUARD_RANK;
    }
    if (!anytime)
        fatal("%s: MPI_ERR_OTHER: called %s.\nMake this call between MPI_Init and MPI_Finalize.", name,
              now == FINISHED ? "after MPI_Finalize" : "before MPI_Init");
    pthread_mutex_lock(&outside_lock);
    return GUARD_OUTSIDE;
}

ALWAYS_INLINE bool call_is_unguarded(void)
{
    return likely(atomic_load_explicit(&phase, memory_order_relaxed) == RUNNING);
}

ALWAYS_INLINE void call_set_name(const char *name)
{
    self->call = name;
}

ALWAYS_INLINE enum guard call_enter(const char *name, bool anytime)
{
    enum guard guard = call_is_unguarded() ? GUARD_NONE : guard_call(name, anytime);
    call_set_name(name);
    return guard;
}

NOINLINE static void unguard_call(enum guard guard)
{
    if (guard == GUARD_OUTSIDE) {
        pthread_mutex_unlock(&outside_lock);
        return;
    }
    if (self->trace && --traced.depth == 0)
        trace_call(traced.name, traced.began);
    if (self->lock.in_use)
        lock_leave();
}

ALWAYS_INLINE void call_leave(const enum guard *guard)
{
    if (unlikely(*guard != GUARD_NONE))
        unguard_call(*guard);
}

const char *call_name(void)
{
    return self->call;
}

int check_outputs(const char *function, const void *first, const void *second)
{
    if (first && second)
        return MPI_SUCCESS;
    ENTER_AS(&function[1], true);
    return raise_error(NULL, MPI_ERR_ARG, "an output argument is NULL.\nPass a valid address.");
}
