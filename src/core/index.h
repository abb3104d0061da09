/* A hash table from an envelope, wildcards and all, to a first-in first-out bin of list nodes. */
#ifndef CORE_INDEX_H
#define CORE_INDEX_H

#include "core/envelope.h"
#include "util/list.h"

struct index {
    struct bin **buckets;
    size_t bucket_count, bin_count;
    struct bin *unused;
};

void index_add(struct index *index, const struct envelope *key, struct list *node);
void index_remove(struct index *index, struct list *node);

/* The oldest node with exactly this key, or NULL. */
struct list *index_first(const struct index *index, const struct envelope *key);

void index_free(struct index *index);

#endif
