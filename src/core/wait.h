/* A thread's wait, as the watchdog sees it. */
#ifndef CORE_WAIT_H
#define CORE_WAIT_H

#include "core/block.h"
#include "core/request.h"
#include "util/text.h"

struct wait {
    struct request *const *requests; /* any one of them ends it; some may be NULL */
    size_t count;
    const char *call;
    int64_t began, quiet_since; /* 0 until the clock has been read */
    unsigned quiet_rounds;
    enum block how;
    bool watched;
    struct list link; /* among the watched waits */
};

/* describe.c: what the wait is for, and the unexpected messages that nearly match, on one line. */
void wait_describe(const struct wait *wait, struct text *text);

enum { REPORT_LINES = 20 };

/* Ends the job. `statements` has each rank's description, or NULL if it is not stuck. If there is no room for
 * all, the report has only the `foremost` ranks. */
_Noreturn void deadlock_report(char *const *statements, const bool *foremost);

#endif
