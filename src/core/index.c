#include "core/index.h"

#include "util/memory.h"

enum { FIRST_BITS = 7, BUCKETS_PER_KEY = 2 };

/* Multiplying by the golden ratio spreads a run of tags or sources so evenly that they seldom share a bucket.
 */
static ALWAYS_INLINE struct index_entry **bucket_of(const struct index *index, const struct envelope *key)
{
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t sum = key->context * golden + ((uint64_t)(uint32_t)key->source << 24) + (uint32_t)key->tag;
    return &index->buckets[sum * golden >> index->shift];
}

/* The pointer to the key's oldest entry, or to the NULL at the end of its chain. */
static ALWAYS_INLINE struct index_entry **place_of(const struct index *index, const struct envelope *key)
{
    struct index_entry **place = bucket_of(index, key);
    while (*place && unlikely((*place)->key.tag != key->tag || (*place)->key.source != key->source ||
                              (*place)->key.context != key->context))
        place = &(*place)->next;
    return place;
}

static void make_buckets(struct index *index, unsigned bits)
{
    index->shift = 64 - bits;
    index->key_limit = ((size_t)1 << bits) / BUCKETS_PER_KEY;
    index->buckets = allocate((size_t)1 << bits, sizeof *index->buckets);
}

void index_start(struct index *index)
{
    make_buckets(index, FIRST_BITS);
}

COLD static void grow(struct index *index)
{
    struct index old = *index;
    make_buckets(index, 64 - old.shift + 1);
    for (size_t i = 0; i < old.key_limit * BUCKETS_PER_KEY; i++) {
        for (struct index_entry *entry = old.buckets[i], *next; entry; entry = next) {
            struct index_entry **bucket = bucket_of(index, &entry->key);
            next = entry->next;
            entry->next = *bucket;
            *bucket = entry;
        }
    }
    free(old.buckets);
}

ALWAYS_INLINE void index_add(struct index *index, const struct envelope *key, struct index_entry *entry)
{
    struct index_entry **place = place_of(index, key);
    entry->key = *key;
    if (*place) {
        list_append(&(*place)->same, &entry->same);
        return;
    }
    list_init(&entry->same);
    entry->next = NULL;
    *place = entry;
    if (unlikely(++index->key_count > index->key_limit))
        grow(index);
}

ALWAYS_INLINE void index_remove(struct index *index, struct index_entry *entry)
{
    struct index_entry **place = bucket_of(index, &entry->key);
    while (*place && *place != entry)
        place = &(*place)->next;
    if (list_empty(&entry->same)) {
        *place = entry->next;
        index->key_count--;
        return;
    }
    if (*place) {
        *place = container_of(entry->same.next, struct index_entry, same);
        (*place)->next = entry->next;
    }
    list_unlink(&entry->same);
}

ALWAYS_INLINE struct index_entry *index_first(const struct index *index, const struct envelope *key)
{
    return *place_of(index, key);
}

void index_stop(struct index *index)
{
    free(index->buckets);
}
