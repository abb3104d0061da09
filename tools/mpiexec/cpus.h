/* This machine's CPUs, as far as mpiexec may use them, and each rank's share. */
#ifndef MPIEXEC_CPUS_H
#define MPIEXEC_CPUS_H

#include "job.h"

#include <sched.h>

/* Wider than one cpu_set_t, for the largest machines. */
struct cpus {
    cpu_set_t set[MAX_CPUS / CPU_SETSIZE];
};

/* How many cores, sockets and so on there are to use. */
int count_parts(const struct binding *binding, enum level level);
/* What ranks are bound to, once the flags' implications are drawn; LEVEL_NONE if nothing. */
enum level bound_level(const struct binding *binding);
/* The CPUs for each rank, or NULL if they keep mpiexec's own. */
struct cpus *bind_ranks(const struct binding *binding, int ranks);

#endif
