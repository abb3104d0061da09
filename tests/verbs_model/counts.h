/* What the model has seen this process do. A test program finds it as the symbol verbs_model_counts. */
#ifndef VERBS_MODEL_COUNTS_H
#define VERBS_MODEL_COUNTS_H

#include <stdint.h>

struct counts {
    uint64_t calls;                /* of any kind that could fail, polls included */
    uint64_t sends, writes, reads; /* work requests on reliable connections */
    uint64_t signalled;            /* of those */
    uint64_t registrations;
    uint64_t pinned; /* bytes now: registered pages, and the queues of the adapter */
};

#endif
