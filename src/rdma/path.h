/* Which of our rails talks to which of a peer's. Both ends work out the same paths, in the same order. */
#ifndef RDMA_PATH_H
#define RDMA_PATH_H

#include "rdma/wire.h"

struct path {
    uint8_t ours, theirs; /* rails */
};

/* Returns how many there are, the surest first. `lower` is whether our rank is below the peer's. */
int paths_find(const struct rdma_address *ours, const struct rdma_address *theirs, bool lower,
               struct path paths[MAX_RAILS]);

static inline bool endpoints_share_cm(const struct endpoint *a, const struct endpoint *b)
{
    return a->listener.any.sa_family && a->listener.any.sa_family == b->listener.any.sa_family;
}

#endif
