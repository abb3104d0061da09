/* The parts that several collectives are built from. Roots and peers are indices in the team. */
#ifndef COLL_PATTERNS_H
#define COLL_PATTERNS_H

#include "coll/plan.h"

/* An array of `total` units, cut into one piece for each member of a team: at `starts`, or else evenly. */
struct pieces {
    struct blocks units;
    size_t total;
    int count;
    const size_t *starts;
};

static inline size_t piece_start(const struct pieces *pieces, int index)
{
    if (pieces->starts)
        return pieces->starts[index];
    assert(pieces->count > 0);
    return pieces->total / pieces->count * index + MIN((size_t)index, pieces->total % pieces->count);
}

/* Pieces `first` up to `end`, as one buffer. */
static inline struct buffer piece_range(const struct pieces *pieces, int first, int end)
{
    size_t start = piece_start(pieces, first);
    struct buffer range = block_at(&pieces->units, start);
    range.size *= piece_start(pieces, end) - start;
    return range;
}

/* Blocks of `size` bytes, one after another. */
static inline struct blocks blocks_of_bytes(const void *base, size_t size)
{
    return (struct blocks){buffer_of_bytes(base, size), (int64_t)size, NULL};
}

/* In a binomial tree from index 0, the subtree of `index` ends, at the latest, this far on. Its parent is as
 * far back, and its children are on by each smaller power of two. */
static inline int binomial_span(const struct team *team, int index)
{
    return index ? index & -index : team->size == 1 ? 1 : 2 << (31 - __builtin_clz(team->size - 1));
}

/* Each of these may leave messages under way. */

void bcast_in_team(struct plan *plan, const struct team *team, struct buffer data, int root);
void bcast_in_group(struct plan *plan, struct buffer data, int root); /* the local group, node by node */

/* From index 0 down a binomial tree: each rank gets the pieces of its subtree. Those that this rank has room
 * for begin with the one for index `first`. */
void scatter_down_tree(struct plan *plan, const struct team *team, const struct pieces *pieces, int first);

/* Each member starts with its own piece and ends with all. If `root_has_all`, index 0 only sends. */
void share_pieces(struct plan *plan, const struct team *team, const struct pieces *pieces, bool root_has_all);

/* One message to or from each member, but not for this rank itself. */
void send_to_each(struct plan *plan, const struct team *team, const struct blocks *blocks);
void receive_from_each(struct plan *plan, const struct team *team, const struct blocks *blocks);

#endif
