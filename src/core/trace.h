/* Records a rank's timeline in memory, for MINIMPI_TRACE. Call these only if self->trace is set. */
#ifndef CORE_TRACE_H
#define CORE_TRACE_H

#include "util/base.h"

struct peer;

enum trace_kind { TRACE_CALL, TRACE_STEP, TRACE_SENT, TRACE_RECEIVED };

struct trace_event {
    const char *name;
    int64_t began, ended;
    uint64_t size;   /* bytes; of a call, how many polls in a row it stands for */
    uint32_t number; /* of a packet, among those between its two ranks */
    int peer;
    uint16_t thread;
    uint8_t kind;
};

enum { TRACE_CAPACITY = 1 << 19 };

struct trace {
    size_t count;
    uint64_t dropped;
    uint16_t thread_count;
    struct trace_event events[TRACE_CAPACITY];
};

void trace_call(const char *name, int64_t began);

/* `began` is 0 for a step that takes no time. `name` must outlive the rank. */
COLD void trace_step(const char *name, const struct peer *peer, uint64_t size, int64_t began);

/* Before the packet is counted. */
COLD void trace_packet(enum trace_kind kind, const struct peer *peer, const void *packet, size_t size);

#endif
