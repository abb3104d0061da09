/* Visits: the collectives of a team that has a board. A visit is one step of a plan. It cuts the data into
 * chunks, and takes one or two of the board's rounds for each. Roots are indices in the team, or EVERYONE. */
#ifndef COLL_VISIT_H
#define COLL_VISIT_H

#include "coll/board.h"

void visit_bcast(struct plan *plan, const struct team *team, const struct buffer *data, int root);

/* With NULL for `mine` or `out`, in place. */
void visit_allgather(struct plan *plan, const struct team *team, const struct buffer *mine,
                     const struct blocks *all);
void visit_alltoall(struct plan *plan, const struct team *team, const struct blocks *out,
                    const struct blocks *in);

/* False, with nothing planned, if messages are to do it. */
bool visit_reduce(struct plan *plan, const struct team *team, const void *in, void *out, size_t count,
                  int root);

/* Goes as far as it can; true once the visit is over. */
bool visit_advance(struct plan *plan, struct visit *visit);

#endif
