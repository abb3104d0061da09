#include "core/index.h"

#include "util/memory.h"

/* In the table only while it has nodes. */
struct bin {
    struct list nodes;
    struct envelope key;
    struct bin *next;
};

static struct bin **bucket_of(const struct index *index, const struct envelope *key)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (key->context * odd + (uint32_t)key->source) * odd + (uint32_t)key->tag;
    hash = (hash ^ hash >> 32) * odd;
    return &index->buckets[(hash >> 32) & (index->bucket_count - 1)];
}

/* The pointer to the key's bin, or to the NULL at the end of its chain. */
static struct bin **place_of(const struct index *index, const struct envelope *key)
{
    struct bin **place = bucket_of(index, key);
    while (*place && ((*place)->key.tag != key->tag || (*place)->key.source != key->source ||
                      (*place)->key.context != key->context))
        place = &(*place)->next;
    return place;
}

COLD static void grow(struct index *index)
{
    struct index old = *index;
    index->bucket_count = MAX(2 * old.bucket_count, 64);
    index->buckets = allocate(index->bucket_count, sizeof *index->buckets);
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (struct bin *bin = old.buckets[i], *next; bin; bin = next) {
            struct bin **bucket = bucket_of(index, &bin->key);
            next = bin->next;
            bin->next = *bucket;
            *bucket = bin;
        }
    }
    free(old.buckets);
}

void index_add(struct index *index, const struct envelope *key, struct list *node)
{
    if (2 * index->bin_count >= index->bucket_count)
        grow(index);
    struct bin **place = place_of(index, key);
    if (!*place) {
        struct bin *bin = index->unused;
        if (bin)
            index->unused = bin->next;
        else
            bin = allocate_raw(sizeof *bin);
        list_init(&bin->nodes);
        bin->key = *key;
        bin->next = NULL;
        *place = bin;
        index->bin_count++;
    }
    list_append(&(*place)->nodes, node);
}

void index_remove(struct index *index, struct list *node)
{
    /* A node with the same neighbour on both sides is the last, and that neighbour is the bin. */
    struct bin *emptied = node->next == node->previous ? container_of(node->next, struct bin, nodes) : NULL;
    list_remove(node);
    if (emptied) {
        *place_of(index, &emptied->key) = emptied->next;
        emptied->next = index->unused;
        index->unused = emptied;
        index->bin_count--;
    }
}

struct list *index_first(const struct index *index, const struct envelope *key)
{
    struct bin *bin = index->bin_count ? *place_of(index, key) : NULL;
    return bin ? bin->nodes.next : NULL;
}

static void free_chain(struct bin *bin)
{
    for (struct bin *next; bin; bin = next) {
        next = bin->next;
        free(bin);
    }
}

void index_free(struct index *index)
{
    for (size_t i = 0; i < index->bucket_count; i++)
        free_chain(index->buckets[i]);
    free_chain(index->unused);
    free(index->buckets);
}
