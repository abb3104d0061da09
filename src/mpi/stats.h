#ifndef MPI_STATS_H
#define MPI_STATS_H

#include "core/comm.h"

/* Collective. Rank 0 prints the sums of every rank's counters. */
void stats_print(struct comm *world);

#endif
