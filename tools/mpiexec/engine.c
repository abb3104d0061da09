#include "run.h"

void run_with_engine(const struct job *job, const char *other_host)
{
    (void)job;
    quit(STATUS_FAILED, "%s is another machine; start the job with mpiexec.hydra or prterun", other_host);
}
