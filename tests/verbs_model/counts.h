/* What the model has seen this process do. A test program finds it as the symbol verbs_model_counts. */
#ifndef VERBS_MODEL_COUNTS_H
#define VERBS_MODEL_COUNTS_H

#include <stdint.h>

struct counts {
    uint64_t requests, signalled; /* sends, writes and reads on reliable connections, unless empty */
    uint64_t registrations;
    uint64_t pinned; /* bytes now: registered pages, and the queues of the adapter */
};

#endif
