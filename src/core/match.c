/* Each queue is a list in MPI's order, and most matches are among its first few entries. A search that gets
 * past those moves the queue's newer entries into a hash index and asks that. An entry is indexed at most
 * once for a pattern, so a match costs the same at any depth, and a shallow queue never pays for the index.
 */
#include "core/rank.h"
#include "util/memory.h"

enum { SHALLOW = 8, DEEP = 512 };

static unsigned wildcards_in(const struct envelope *pattern)
{
    return (pattern->tag == MPI_ANY_TAG ? WILD_TAG : 0) |
           (pattern->source == MPI_ANY_SOURCE ? WILD_SOURCE : 0);
}

static struct envelope with_wildcards(const struct envelope *envelope, unsigned wildcards)
{
    return (struct envelope){envelope->context, wildcards & WILD_SOURCE ? MPI_ANY_SOURCE : envelope->source,
                             wildcards & WILD_TAG ? MPI_ANY_TAG : envelope->tag};
}

/* Posted receives */

static struct request *receive_at(struct list *link)
{
    return container_of(link, struct request, link);
}

static ALWAYS_INLINE void unindex_receive(struct request *receive)
{
    index_remove(&self->matching.posted_index, &receive->entry);
    self->matching.posted_by_pattern[wildcards_in(&receive->envelope)]--;
    receive->indexed = false;
}

ALWAYS_INLINE void match_withdraw(struct request *receive)
{
    list_unlink(&receive->link);
    if (unlikely(receive->indexed))
        unindex_receive(receive);
}

NOINLINE static void index_new_receives(struct matching *matching)
{
    struct list *node = matching->posted.previous;
    while (node != &matching->posted && !receive_at(node)->indexed)
        node = node->previous;
    while ((node = node->next) != &matching->posted) {
        struct request *receive = receive_at(node);
        receive->indexed = true;
        receive->position = matching->receives_indexed++;
        matching->posted_by_pattern[wildcards_in(&receive->envelope)]++;
        index_add(&matching->posted_index, &receive->envelope, &receive->entry);
    }
}

ALWAYS_INLINE void match_post(struct request *receive)
{
    struct matching *matching = &self->matching;
    list_append(&matching->posted, &receive->link);
    /* Indexing a long queue in one go would hold up the senders, so each look-up pays for one receive in
     * advance. */
    if (unlikely(matching->look_ups) && self->requests_in_use > DEEP) {
        matching->look_ups--;
        index_new_receives(matching);
    }
}

static ALWAYS_INLINE struct request *look_up_receive(struct matching *matching,
                                                     const struct envelope *envelope)
{
    if (unlikely(!receive_at(matching->posted.previous)->indexed))
        index_new_receives(matching);
    matching->look_ups++;
    struct request *oldest = NULL;
#pragma GCC unroll 4
    for (unsigned wildcards = 0; wildcards < PATTERN_COUNT; wildcards++) {
        if (!matching->posted_by_pattern[wildcards])
            continue;
        struct envelope key = with_wildcards(envelope, wildcards);
        struct index_entry *entry = index_first(&matching->posted_index, &key);
        struct request *receive = entry ? container_of(entry, struct request, entry) : NULL;
        if (receive && (!oldest || receive->position < oldest->position))
            oldest = receive;
    }
    return oldest;
}

ALWAYS_INLINE struct request *match_find_receive(const struct envelope *envelope)
{
    struct list *queue = &self->matching.posted;
    int depth = 0;
    for (struct list *node = queue->next; node != queue; node = node->next) {
        if (likely(envelope_fits(&receive_at(node)->envelope, envelope)))
            return receive_at(node);
        if (receive_at(node)->indexed || ++depth == SHALLOW)
            return look_up_receive(&self->matching, envelope);
    }
    return NULL;
}

ALWAYS_INLINE struct request *match_take_receive(const struct envelope *envelope)
{
    struct request *receive = match_find_receive(envelope);
    if (receive)
        match_withdraw(receive);
    return receive;
}

/* Unexpected messages */

static struct message *message_at(struct list *link)
{
    return container_of(link, struct message, link);
}

static unsigned class_of(size_t data_size)
{
    return data_size >> LEAST_CLASS_BITS ? 64 - __builtin_clzll(data_size - 1) - LEAST_CLASS_BITS : 0;
}

static size_t size_in_class(unsigned size_class)
{
    return sizeof(struct message) + ((size_t)1 << (LEAST_CLASS_BITS + size_class));
}

/* Fresh memory from malloc costs a page fault for every page, which is far more than the copy. */
static ALWAYS_INLINE struct message *message_new(struct matching *matching, size_t data_size)
{
    unsigned size_class = class_of(data_size);
    struct message *message = likely(size_class < SIZE_CLASSES) ? matching->spare_messages[size_class] : NULL;
    if (likely(message)) {
        matching->spare_messages[size_class] = message->next_spare;
        matching->spare_size -= size_in_class(size_class);
        return message;
    }
    message =
        allocate_aligned(size_class < SIZE_CLASSES ? size_in_class(size_class) : sizeof *message + data_size,
                         _Alignof(struct message));
    message->size_class = size_class;
    return message;
}

ALWAYS_INLINE struct message *match_add_message(struct peer *from, const struct envelope *envelope,
                                                uint32_t label, uint64_t size, size_t data_size)
{
    struct matching *matching = &self->matching;
    struct message *message = message_new(matching, data_size);
    message->envelope = *envelope;
    message->size = size;
    message->peer = from;
    message->label = label;
    message->send_id = REQUEST_SENT;
    message->indexed = 0;
    message->data_size = data_size;
    list_append(&matching->unexpected, &message->link);
    self->unexpected_count++;
    return message;
}

ALWAYS_INLINE void message_free(struct message *message)
{
    struct matching *matching = &self->matching;
    unsigned size_class = message->size_class;
    /* The more ranks, the less each can afford to keep. */
    if (unlikely(size_class >= SIZE_CLASSES || matching->spare_size >= (size_t)self->share / 8)) {
        free(message);
        return;
    }
    message->next_spare = matching->spare_messages[size_class];
    matching->spare_messages[size_class] = message;
    matching->spare_size += size_in_class(size_class);
}

static ALWAYS_INLINE bool is_indexed(struct list *link, unsigned wildcards)
{
    return message_at(link)->indexed >> wildcards & 1;
}

NOINLINE static void index_new_messages(struct matching *matching, unsigned wildcards)
{
    struct list *node = matching->unexpected.previous;
    while (node != &matching->unexpected && !is_indexed(node, wildcards))
        node = node->previous;
    while ((node = node->next) != &matching->unexpected) {
        struct message *message = message_at(node);
        struct envelope key = with_wildcards(&message->envelope, wildcards);
        message->indexed |= 1U << wildcards;
        index_add(&matching->unexpected_index, &key, &message->entries[wildcards]);
    }
}

static ALWAYS_INLINE struct message *look_up_message(struct matching *matching,
                                                     const struct envelope *pattern)
{
    unsigned wildcards = wildcards_in(pattern);
    if (unlikely(!is_indexed(matching->unexpected.previous, wildcards)))
        index_new_messages(matching, wildcards);
    struct index_entry *entry = index_first(&matching->unexpected_index, pattern);
    return entry ? container_of(entry - wildcards, struct message, entries) : NULL;
}

ALWAYS_INLINE struct message *match_find_message(const struct envelope *pattern)
{
    struct list *queue = &self->matching.unexpected;
    int depth = 0;
    for (struct list *node = queue->next; node != queue; node = node->next) {
        if (envelope_fits(pattern, &message_at(node)->envelope))
            return message_at(node);
        if (message_at(node)->indexed || ++depth == SHALLOW)
            return look_up_message(&self->matching, pattern);
    }
    return NULL;
}

ALWAYS_INLINE void match_take_message(struct message *message)
{
    list_unlink(&message->link);
    for (unsigned bits = message->indexed; bits; bits &= bits - 1)
        index_remove(&self->matching.unexpected_index, &message->entries[__builtin_ctz(bits)]);
}

void matching_start(void)
{
    list_init(&self->matching.posted);
    list_init(&self->matching.unexpected);
    index_start(&self->matching.posted_index);
    index_start(&self->matching.unexpected_index);
}

void matching_stop(void)
{
    struct matching *matching = &self->matching;
    list_each (node, &matching->unexpected)
        free(message_at(node));
    for (int i = 0; i < SIZE_CLASSES; i++) {
        for (struct message *message = matching->spare_messages[i], *next; message; message = next) {
            next = message->next_spare;
            free(message);
        }
    }
    index_stop(&matching->posted_index);
    index_stop(&matching->unexpected_index);
}
