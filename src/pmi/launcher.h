/* What minimpi needs of a launcher: ranks, a store of published text, a fence, and a way to end the job. */
#ifndef PMI_LAUNCHER_H
#define PMI_LAUNCHER_H

#include "util/clock.h"
#include "util/report.h"

#define PUBLISHED_MAX (16 * MIB)

struct launcher {
    const char *name;
    int rank, size;
    int appnum, universe_size; /* -1 if the launcher does not say */

    /* Each key once. Others can get the text after the next fence. */
    void (*put)(const char *key, const char *text);

    /* Sleeps until every rank has called it; false if the deadline came first. All ranks give the same
     * `shares`, which is false if nobody will get anything afterwards. */
    bool (*fence)(int64_t deadline, bool shares);

    /* The caller frees the text. NULL if there is none, or the launcher is gone. After a fence that timed
     * out, some launchers show what has been put so far. */
    char *(*get)(int rank, const char *key);

    void (*abort)(int status);  /* may return */
    const char *(*leave)(void); /* NULL, or why the launcher could not be told */
};

extern struct launcher launcher;

/* Fills `launcher`, or ends the process with the reason. */
void launcher_join(void);

/* Whether launcher_join() would do anything but start a job of one rank. */
bool launcher_present(void);

/* The time by which the launcher, or the other ranks, should have answered. */
int64_t launcher_deadline(void);

_Noreturn void launcher_lost(const char *cause);

/* Says that a launcher started several tasks but cannot be used, and exits. */
_Noreturn void launcher_unusable(const struct reason *why);

bool pmi1_offered(void);
bool pmi1_stale(void); /* PMI_FD is set, but names no socket */
void pmi1_join(void);
void pmix_join(void);

#endif
