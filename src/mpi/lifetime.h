#ifndef MPI_LIFETIME_H
#define MPI_LIFETIME_H

/* RUNNING is 0, so that the common case costs ENTER() one test. */
enum phase {
    RUNNING,
    RUNNING_GUARDED /* with threads, traced, or of mixed architectures */,
    NOT_STARTED,
    FINISHED
};

/* Any thread may ask at any time. */
extern __attribute__((visibility("hidden"))) _Atomic enum phase phase;

#endif
