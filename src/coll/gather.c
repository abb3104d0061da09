/* Gather and scatter: short equal blocks travel in bundles along a binomial tree, others go directly. */
#include "coll/patterns.h"

#define LONG_BLOCK (2 * KIB)
enum { FEW_RANKS = 8 };

static bool is_me(const struct team *team, int index)
{
    return index == team->me && !team->comm->inter;
}

void send_to_each(struct plan *plan, const struct team *team, const struct blocks *blocks)
{
    for (int i = 0; i < team->size; i++) {
        if (!is_me(team, i))
            plan_send(plan, team, i, block_at(blocks, team_rank(team, i)));
        plan_pace(plan, i);
    }
}

void receive_from_each(struct plan *plan, const struct team *team, const struct blocks *blocks)
{
    for (int i = 0; i < team->size; i++) {
        if (!is_me(team, i))
            plan_receive(plan, team, i, block_at(blocks, team_rank(team, i)));
        plan_pace(plan, i);
    }
}

static struct buffer subtree(const struct team *team, const struct pieces *pieces, int first, int index)
{
    return piece_range(pieces, index - first, MIN(index + binomial_span(team, index), team->size) - first);
}

void scatter_down_tree(struct plan *plan, const struct team *team, const struct pieces *pieces, int first)
{
    int span = binomial_span(team, team->me);
    if (team->me != 0) {
        plan_receive(plan, team, team->me - span, subtree(team, pieces, first, team->me));
        plan_wait(plan);
    }
    for (span /= 2; span > 0; span /= 2)
        if (team->me + span < team->size)
            plan_send(plan, team, team->me + span, subtree(team, pieces, first, team->me + span));
}

static void gather_up_tree(struct plan *plan, const struct team *team, const struct pieces *bundle)
{
    int me = team->me, span = binomial_span(team, me);
    for (int child = 1; child < span && me + child < team->size; child *= 2)
        plan_receive(plan, team, me + child, subtree(team, bundle, me, me + child));
    plan_wait(plan);
    if (me != 0)
        plan_send(plan, team, me - span, subtree(team, bundle, me, me));
}

/* Room for the blocks of this rank's subtree. */
static struct pieces new_bundle(struct plan *plan, const struct team *team, size_t size)
{
    int count = MIN(binomial_span(team, team->me), team->size - team->me);
    return (struct pieces){blocks_of_bytes(plan_scratch(plan, count * size), size), count, count, NULL};
}

/* Between the root's bundle, which starts with its own block, and its blocks in rank order. */
static void copy_rotated(struct plan *plan, const struct pieces *bundle, const struct blocks *all, int root,
                         bool unpack)
{
    int size = bundle->count;
    struct pieces blocks = {*all, size, size, NULL};
    struct buffer packed[] = {piece_range(bundle, 1, size - root), piece_range(bundle, size - root, size)};
    struct buffer placed[] = {piece_range(&blocks, root + 1, size), piece_range(&blocks, 0, root)};
    for (int i = 0; i < 2; i++)
        plan_copy(plan, unpack ? placed[i] : packed[i], unpack ? packed[i] : placed[i]);
}

static bool choose_tree(struct plan *plan, bool equal_blocks, size_t size)
{
    const struct comm *comm = plan->comm;
    return equal_blocks && !comm->inter && comm->size > FEW_RANKS &&
           !plan_choose_long(plan, size >= LONG_BLOCK);
}

static bool is_root(const struct comm *comm, int root)
{
    return root == (comm->inter ? MPI_ROOT : comm->rank);
}

struct request *coll_gather(struct comm *comm, enum collective which, const struct buffer *mine,
                            const struct blocks *all, int root)
{
    struct plan *plan = plan_new(comm, which, root);
    if (root == MPI_PROC_NULL)
        return plan_begin(plan);
    const struct team *team = &plan->state->remote;
    bool at_root = is_root(comm, root);
    size_t size = at_root ? all->first.size : mine->size;
    if (choose_tree(plan, which == COLL_GATHER, size)) {
        struct team from_root = team_from(team, root);
        struct pieces bundle = new_bundle(plan, &from_root, size);
        if (!at_root)
            plan_copy(plan, bundle.units.first, *mine);
        gather_up_tree(plan, &from_root, &bundle);
        if (at_root)
            copy_rotated(plan, &bundle, all, root, true);
    } else if (at_root) {
        receive_from_each(plan, team, all);
    } else {
        plan_send(plan, team, root, *mine);
    }
    if (at_root && !comm->inter && mine)
        plan_copy(plan, block_at(all, root), *mine);
    return plan_begin(plan);
}

struct request *coll_scatter(struct comm *comm, enum collective which, const struct buffer *mine,
                             const struct blocks *all, int root)
{
    struct plan *plan = plan_new(comm, which, root);
    if (root == MPI_PROC_NULL)
        return plan_begin(plan);
    const struct team *team = &plan->state->remote;
    bool at_root = is_root(comm, root);
    size_t size = at_root ? all->first.size : mine->size;
    if (choose_tree(plan, which == COLL_SCATTER, size)) {
        struct team from_root = team_from(team, root);
        struct pieces bundle = new_bundle(plan, &from_root, size);
        if (at_root)
            copy_rotated(plan, &bundle, all, root, false);
        scatter_down_tree(plan, &from_root, &bundle, from_root.me);
        if (!at_root)
            plan_copy(plan, *mine, bundle.units.first);
    } else if (at_root) {
        send_to_each(plan, team, all);
    } else {
        plan_receive(plan, team, root, *mine);
    }
    if (at_root && !comm->inter && mine)
        plan_copy(plan, *mine, block_at(all, root));
    return plan_begin(plan);
}
