/* Reductions within a team. They all bracket the operands alike, in index order, so that the result has the
 * same bits whatever the algorithm, length or root. For six ranks:
 *
 *     ((0 1) (2 3)) (4 5)
 *
 * The first ranks pair off until a power of two of leaves remain, and those form a balanced tree. */
#ifndef COLL_FOLD_H
#define COLL_FOLD_H

#include "coll/patterns.h"

static inline int fold_leaves(int size)
{
    return 1 << (31 - __builtin_clz(size));
}

/* `out` may be `in`. Only the root's `out` is used by reduce_in_team(). */
void reduce_in_team(struct plan *plan, const struct team *team, const void *in, void *out, size_t count,
                    int root);
void allreduce_in_team(struct plan *plan, const struct team *team, const void *in, void *out, size_t count);

/* `shares` says only where each member's share of `in` starts. */
void reduce_scatter_in_team(struct plan *plan, const struct team *team, const void *in, void *out,
                            const struct pieces *shares);

#endif
