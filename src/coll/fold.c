/* Short data goes whole up the tree, or by recursive doubling. Long data is reduced by recursive halving and
 * then collected, so that a leaf sends it twice at most (Rabenseifner). */
#include "coll/fold.h"
#include "coll/visit.h"

#define LONG_REDUCTION (16 * KIB)

struct fold {
    struct plan *plan;
    const struct team *team;
    size_t count;
    int leaves, pairs;
    int leaf; /* this rank's */
    int root; /* stands for its pair; otherwise the first of the two does */

    const char *partial; /* this rank's values so far: the input, and later `result` */
    char *result, *incoming;
    bool has_result, has_incoming; /* any address can be a base, so NULL cannot say this */
};

static int leaf_of(const struct fold *fold, int index)
{
    return index < 2 * fold->pairs ? index / 2 : index - fold->pairs;
}

static int first_of_leaf(const struct fold *fold, int leaf)
{
    return leaf + MIN(leaf, fold->pairs);
}

static int member_for(const struct fold *fold, int leaf)
{
    return leaf == leaf_of(fold, fold->root) ? fold->root : first_of_leaf(fold, leaf);
}

static struct fold fold_of(struct plan *plan, const struct team *team, const void *in, size_t count, int root)
{
    struct fold fold = {.plan = plan, .team = team, .count = count, .root = root, .partial = in};
    fold.leaves = fold_leaves(team->size);
    fold.pairs = team->size - fold.leaves;
    fold.leaf = leaf_of(&fold, team->me);
    return fold;
}

static void set_result(struct fold *fold, void *result)
{
    fold->result = result;
    fold->has_result = true;
}

static struct buffer values(const struct fold *fold, const char *base, size_t first, size_t end)
{
    return plan_values(fold->plan, plan_value(fold->plan, base, first), end - first);
}

static void send_partial(const struct fold *fold, int to, size_t first, size_t end)
{
    plan_send(fold->plan, fold->team, to, values(fold, fold->partial, first, end));
}

/* Combines a range of a member's values with this rank's. No range is longer than the one before. */
static void absorb(struct fold *fold, int from, size_t first, size_t end)
{
    struct plan *plan = fold->plan;
    if (!fold->has_result)
        set_result(fold, plan_scratch_values(plan, fold->count));
    char *result = plan_value(plan, fold->result, first), *theirs = result;
    const char *ours = plan_value(plan, fold->partial, first);
    if (fold->partial == fold->result) {
        if (!fold->has_incoming)
            fold->incoming = plan_scratch_values(plan, end - first);
        fold->has_incoming = true;
        theirs = fold->incoming;
    }
    plan_receive(plan, fold->team, from, plan_values(plan, theirs, end - first));
    plan_wait(plan);
    bool before = from < fold->team->me;
    plan_combine(plan, result, before ? theirs : ours, before ? ours : theirs, end - first);
    fold->partial = fold->result;
}

/* False if this rank has handed its values to its partner, and takes no part in the tree. */
static bool pair_off(struct fold *fold)
{
    int me = fold->team->me;
    if (fold->leaf >= fold->pairs)
        return true;
    if (me == member_for(fold, fold->leaf)) {
        absorb(fold, me ^ 1, 0, fold->count);
        return true;
    }
    send_partial(fold, me ^ 1, 0, fold->count);
    plan_wait(fold->plan);
    return false;
}

/* The pieces that a leaf holds once halving has dealt with the bits below `bit`. */
struct range {
    int first, end;
};

static struct range range_of(const struct fold *fold, int leaf, int bit)
{
    int first = 0, count = fold->leaves;
    for (int done = 1; done < bit; done *= 2) {
        count /= 2;
        first += leaf & done ? count : 0;
    }
    return (struct range){first, first + count};
}

static void halve(struct fold *fold, const struct pieces *pieces)
{
    for (int bit = 1; bit < fold->leaves; bit *= 2) {
        int partner = member_for(fold, fold->leaf ^ bit);
        struct range given = range_of(fold, fold->leaf ^ bit, 2 * bit),
                     kept = range_of(fold, fold->leaf, 2 * bit);
        send_partial(fold, partner, piece_start(pieces, given.first), piece_start(pieces, given.end));
        absorb(fold, partner, piece_start(pieces, kept.first), piece_start(pieces, kept.end));
    }
}

static struct buffer result_range(const struct fold *fold, const struct pieces *pieces, struct range range)
{
    return values(fold, fold->result, piece_start(pieces, range.first), piece_start(pieces, range.end));
}

/* Halves, then retraces those steps to bring the pieces to every leaf, or only to the root's. */
static void fold_in_pieces(struct fold *fold, bool everywhere)
{
    struct pieces pieces = {.total = fold->count, .count = fold->leaves};
    halve(fold, &pieces);
    for (int bit = fold->leaves / 2; bit > 0; bit /= 2) {
        int partner = member_for(fold, fold->leaf ^ bit);
        bool towards_root = (fold->leaf ^ leaf_of(fold, fold->root)) & bit;
        if (everywhere || towards_root)
            plan_send(fold->plan, fold->team, partner,
                      result_range(fold, &pieces, range_of(fold, fold->leaf, 2 * bit)));
        if (!everywhere && towards_root)
            return;
        plan_receive(fold->plan, fold->team, partner,
                     result_range(fold, &pieces, range_of(fold, fold->leaf ^ bit, 2 * bit)));
        plan_wait(fold->plan);
    }
}

static void fold_whole(struct fold *fold, bool everywhere)
{
    for (int bit = 1; bit < fold->leaves; bit *= 2) {
        int partner = member_for(fold, fold->leaf ^ bit);
        bool towards_root = (fold->leaf ^ leaf_of(fold, fold->root)) & bit;
        if (everywhere || towards_root)
            send_partial(fold, partner, 0, fold->count);
        if (!everywhere && towards_root)
            return;
        absorb(fold, partner, 0, fold->count);
    }
}

/* False as for pair_off(). */
static bool fold_all(struct fold *fold, bool everywhere)
{
    struct plan *plan = fold->plan;
    struct buffer in = values(fold, fold->partial, 0, fold->count);
    if (fold->team->size == 1) {
        plan_copy(plan, values(fold, fold->result, 0, fold->count), in);
        return true;
    }
    bool worth_cutting = fold->count >= (size_t)fold->leaves && (everywhere || fold->leaves > 2);
    bool is_long = plan_choose_long(plan, worth_cutting && in.size >= LONG_REDUCTION);
    bool in_tree = pair_off(fold);
    if (in_tree && is_long)
        fold_in_pieces(fold, everywhere);
    else if (in_tree)
        fold_whole(fold, everywhere);
    plan_choose_long(plan, false);
    return in_tree;
}

void reduce_in_team(struct plan *plan, const struct team *team, const void *in, void *out, size_t count,
                    int root)
{
    if (team->board && visit_reduce(plan, team, in, out, count, root))
        return;
    struct fold fold = fold_of(plan, team, in, count, root);
    if (team->me == root)
        set_result(&fold, out);
    fold_all(&fold, false);
}

void allreduce_in_team(struct plan *plan, const struct team *team, const void *in, void *out, size_t count)
{
    if (team->board && visit_reduce(plan, team, in, out, count, EVERYONE))
        return;
    struct fold fold = fold_of(plan, team, in, count, 0);
    set_result(&fold, out);
    if (!fold_all(&fold, true)) {
        plan_receive(plan, team, team->me ^ 1, plan_values(plan, out, count));
        plan_wait(plan);
    } else if (fold.leaf < fold.pairs) {
        plan_send(plan, team, team->me ^ 1, plan_values(plan, out, count));
    }
}

void reduce_scatter_in_team(struct plan *plan, const struct team *team, const void *in, void *out,
                            const struct pieces *shares)
{
    struct fold fold = fold_of(plan, team, in, shares->total, 0);
    size_t *starts = plan_scratch(plan, (fold.leaves + 1) * sizeof *starts);
    for (int leaf = 0; leaf <= fold.leaves; leaf++)
        starts[leaf] = piece_start(shares, first_of_leaf(&fold, leaf));
    struct buffer mine =
        plan_values(plan, out, piece_start(shares, team->me + 1) - piece_start(shares, team->me));

    /* Halving leaves each leaf with the piece whose number is its own with the bits reversed. */
    int mirror = range_of(&fold, fold.leaf, fold.leaves).first;
    if (pair_off(&fold)) {
        halve(&fold, &(struct pieces){.starts = starts});
        for (int to = first_of_leaf(&fold, mirror); to < first_of_leaf(&fold, mirror + 1); to++) {
            struct buffer share =
                values(&fold, fold.partial, piece_start(shares, to), piece_start(shares, to + 1));
            if (to == team->me)
                plan_copy(plan, mine, share);
            else
                plan_send(plan, team, to, share);
        }
    }
    if (member_for(&fold, mirror) != team->me)
        plan_receive(plan, team, member_for(&fold, mirror), mine);
}
