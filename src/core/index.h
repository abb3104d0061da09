/* A hash table from an envelope, wildcards and all, to the entries that have it, oldest first. Entries live
 * inside their items, so adding one allocates nothing. */
#ifndef CORE_INDEX_H
#define CORE_INDEX_H

#include "core/envelope.h"
#include "util/list.h"

struct index_entry {
    struct envelope key;
    struct list same;         /* a circle of the entries with this key */
    struct index_entry *next; /* in the bucket, whose chain has only the oldest entry of each key */
};

struct index {
    struct index_entry **buckets;
    size_t key_count, key_limit;
    unsigned shift; /* from a hash to its bucket */
};

void index_start(struct index *index);
void index_add(struct index *index, const struct envelope *key, struct index_entry *entry);
void index_remove(struct index *index, struct index_entry *entry);

/* The oldest entry with exactly this key, or NULL. */
struct index_entry *index_first(const struct index *index, const struct envelope *key);

void index_stop(struct index *index);

#endif
