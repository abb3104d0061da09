/* Learns from the kernel, through userfaultfd, when addresses lose their pages. Nothing in libc is hooked, so
 * raw system calls are seen too. */
#ifndef RDMA_WATCH_H
#define RDMA_WATCH_H

#include "util/base.h"

struct span {
    uintptr_t start, end;
};

static inline bool span_contains(struct span outer, struct span inner)
{
    return outer.start <= inner.start && inner.end <= outer.end;
}

/* False if the kernel cannot, or may not, report. */
bool watch_start(void);
void watch_stop(void);

/* True if every later change to these pages will be reported. */
bool watch_span(struct span span);

/* Reports each change once. It waits for those that have happened but are still on their way. */
void watch_report(void (*changed)(struct span));

#endif
