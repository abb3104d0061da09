/* A job with ranks on other hosts is handed to an engine, Hydra or PRRTE, which starts them and serves PMI.
 * mpiexec still decides where each rank runs, and still owns the output and the verdict: the engine tags
 * all output with its rank, and a few lines of sh around each rank tell how it ended. The engine also
 * takes SIGUSR1 to those lines, which then ask the library what the rank waits for. */
#ifndef MPIEXEC_ENGINE_H
#define MPIEXEC_ENGINE_H

#include "job.h"

/* The script says this on standard error, then the rank's status or one of these words, and a newline. */
#define SCRIPT_MARK "\036minimpi script: "
#define SCRIPT_STARTED "started"
#define SCRIPT_NO_PROGRAM "program"
#define SCRIPT_NO_FOLDER "folder"
#define SCRIPT_WANTS_INPUT "input"

struct engine {
    const char *name;
    struct words command;
    /* Before each piece of a rank's output: the start, its rank, and the end for that descriptor. */
    const char *tag_start, *tag_ends[3];
    bool passes_usr2; /* Hydra dies of it */
};

/* Finds an engine and writes its command line, or quits. */
struct engine choose_engine(const struct job *job, const char *other_host);

#endif
