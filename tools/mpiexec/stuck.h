/* Asking a job's ranks what they wait for. Those that are blocked in MPI print that themselves. */
#ifndef MPIEXEC_STUCK_H
#define MPIEXEC_STUCK_H

#include "job.h"

enum { ANSWER_MS = 1000 }; /* for a rank to answer */

/* Says, for example, "ranks 0-3,7 on koa are STATE": a line for each run of ranks on one host. */
void name_ranks(const struct job *job, bool (*chosen)(int rank), const char *state);

#endif
