/* A job with ranks on other hosts is handed to an engine, Hydra or PRRTE, which starts them and serves PMI.
 * mpiexec still decides where each rank runs, and still owns the output and the verdict: the engine tags
 * all output with its rank, and a few lines of sh around each rank tell how it ended. */
#ifndef MPIEXEC_ENGINE_H
#define MPIEXEC_ENGINE_H

#include "job.h"

/* On a rank's standard error, followed by its status or one of the two words below, and a newline. */
#define ENDED_MARK "\036minimpi rank ended: "
#define ENDED_NO_PROGRAM "program"
#define ENDED_NO_FOLDER "folder"

struct engine {
    const char *name;
    struct words command;
    /* Before each piece of a rank's output: the start, its rank, and the end for that descriptor. */
    const char *tag_start, *tag_ends[3];
    bool carries_input;
};

/* Finds an engine and writes its command line, or quits. */
struct engine choose_engine(const struct job *job, const char *other_host);

#endif
