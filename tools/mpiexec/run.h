/* The two ways to run a job. Both exit with its status. */
#ifndef MPIEXEC_RUN_H
#define MPIEXEC_RUN_H

#include "job.h"

_Noreturn void run_here(const struct job *job);
_Noreturn void run_with_engine(const struct job *job, const char *other_host);

#endif
