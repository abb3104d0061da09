/* Starts processes on this machine. */
#ifndef MPIEXEC_SPAWN_H
#define MPIEXEC_SPAWN_H

#include "job.h"
#include "keeper.h"

/* Our ends of a rank's connections. */
struct child {
    pid_t pid;
    int pmi_fd, status_fd;
};

/* Raises the limit on descriptors to what the ranks need, or quits. Ranks get the old limit back. */
void reserve_descriptors(int ranks);
/* The variables for a program's ranks, without any of an outer launcher's. */
struct words program_environment(const struct job *job, const struct program *program);
const char *find_variable(const struct words *environment, const char *name);
/* The file that a shell would run for `name`, given a PATH and a working folder; or NULL. */
const char *search_path(const char *name, const char *path, const char *folder);
/* Starts every rank, with its output watched, or quits with the reason why not. */
struct child *spawn_ranks(const struct job *job);

#endif
