/* Reductions on a board. They read the other ranks' operands where those were posted. */
#include "coll/fold.h"
#include "coll/rounds.h"

#define LONG_REDUCTION (4 * KIB)
#define LONG_REDUCTION_IF_CROWDED (32 * KIB)
enum {
    MOST_TO_READ = 16
}; /* ranks whose short data one rank reads faster than a tree of messages brings it */

/* The same part of every rank's chunk. */
struct part {
    size_t offset, size;
};

static ALWAYS_INLINE const char *operand(const struct visit *visit, int index, struct part part)
{
    if (index == visit->board->me)
        return visit->out.first.base + visit->done + part.offset;
    return board_data(visit->board, index) + part.offset;
}

/* Reduces `count` leaves of the tree in fold.h into `into`, unless that is one rank's operand. */
static const char *fold_leaves_at(const struct plan *plan, const struct visit *visit, struct part part,
                                  size_t values, int leaf, int count, char *into, char *spare)
{
    int pairs = visit->board->size - fold_leaves(visit->board->size), first = leaf + MIN(leaf, pairs);
    const char *left, *right;
    if (count == 1 && leaf >= pairs)
        return operand(visit, first, part);
    if (count == 1 || (count == 2 && leaf >= pairs)) {
        left = operand(visit, first, part);
        right = operand(visit, first + 1, part);
    } else {
        /* In place the result is also an operand, so it cannot hold the left half meanwhile. */
        char *held = count == fold_leaves(visit->board->size) ? spare : into;
        spare += held == spare ? part.size : 0;
        left = fold_leaves_at(plan, visit, part, values, leaf, count / 2, held, spare);
        right =
            fold_leaves_at(plan, visit, part, values, leaf + count / 2, count / 2, spare, spare + part.size);
    }
    reduction_apply(&plan->reduction, into, left, right, values);
    return into;
}

NOINLINE static void fold_tree(const struct plan *plan, struct visit visit, struct part part, size_t values,
                               char *into)
{
    fold_leaves_at(plan, &visit, part, values, 0, fold_leaves(visit.board->size), into, visit.temporaries);
}

static ALWAYS_INLINE void fold_part(const struct plan *plan, const struct visit *visit, struct part part,
                                    char *into)
{
    if (part.size == 0 || plan->error)
        return;
    size_t values = (uint32_t)part.size / (uint32_t)plan->reduction.type->size;
    if (visit->board->size == 2)
        reduction_apply(&plan->reduction, into, operand(visit, 0, part), operand(visit, 1, part), values);
    else
        fold_tree(plan, *visit, part, values, into);
}

static ALWAYS_INLINE char *result_chunk(const struct visit *visit)
{
    return displaced(visit->in.first.base, 1, (int64_t)visit->done);
}

/* Whoever wants the result reduces all of it. */
static ALWAYS_INLINE bool reduce_chunk(struct plan *plan, struct visit *visit)
{
    struct board *board = visit->board;
    if (!visit->posted && visit->root != board->me) {
        if (!post_chunk(plan, visit))
            return false;
        board_wake(board, visit->root);
    }
    if (visit->root == EVERYONE || visit->root == board->me) {
        if (visit->root == EVERYONE ? !hear_each_other(plan, visit) : !hear_all(plan, visit))
            return false;
        fold_part(plan, visit, (struct part){0, visit->size}, result_chunk(visit));
    }
    finish_round(plan, visit, visit->size);
    return true;
}

/* The last rank to arrive reduces for all, and posts the result in a second round. When ranks take turns on
 * the CPUs, each then needs one turn, and a short one. */
static inline bool meet(struct plan *plan, struct visit *visit)
{
    struct board *board = visit->board;
    if (!visit->second_round) {
        if (!post_chunk(plan, visit))
            return false;
        bool last = board_arrive(board);
        if (last) {
            hear_all(plan, visit);
            fold_part(plan, visit, (struct part){0, visit->size}, result_chunk(visit));
        }
        finish_round(plan, visit, visit->size);
        visit->second_round = true;
        visit->posted = !last;
    }
    if (!visit->posted) {
        visit->out = visit->in;
        if (!post_chunk(plan, visit))
            return false;
        board_close(board);
    } else {
        int closer = board_closer(board);
        if (closer < 0)
            return false;
        board->safe = board->round - 1;
        hear(plan, visit, closer);
        if (!plan->error)
            buffer_write(&visit->in.first, 0, board_data(board, closer), visit->size);
    }
    finish_round(plan, visit, visit->size);
    visit->stopped = true;
    return true;
}

static struct part slice_of(const struct plan *plan, const struct visit *visit, int index)
{
    size_t unit = plan->reduction.type->size, ranks = visit->board->size;
    size_t each = roundup(visit->size / unit, ranks) / ranks * unit, start = MIN(each * index, visit->size);
    return (struct part){start, MIN(each, visit->size - start)};
}

/* Each rank reduces one slice of the chunk, and posts it in a second round. */
static bool reduce_chunk_in_slices(struct plan *plan, struct visit *visit)
{
    struct board *board = visit->board;
    struct part mine = slice_of(plan, visit, board->me);
    bool wants_result = visit->root == EVERYONE || visit->root == board->me;
    char *slice = wants_result ? result_chunk(visit) + mine.offset : visit->in.first.base;
    if (!visit->second_round) {
        if (!visit->posted) {
            if (!post_chunk(plan, visit))
                return false;
            board_wake(board, EVERYONE);
        }
        if (!hear_each_other(plan, visit))
            return false;
        fold_part(plan, visit, mine, slice);
        finish_round(plan, visit, visit->size);
        if (visit->stopped)
            return true;
        visit->second_round = true;
    }
    if (!visit->posted && visit->root != board->me) {
        char *data = board_reserve(board, mine.size, false);
        if (!data)
            return false;
        copy_bytes(data, slice, mine.size);
        post(plan, visit, data);
        board_wake(board, visit->root);
    }
    if (wants_result && !hear_all(plan, visit))
        return false;
    for (int i = 0; wants_result && i < board->size && !plan->error; i++) {
        struct part theirs = slice_of(plan, visit, i);
        if (i != board->me)
            copy_bytes(result_chunk(visit) + theirs.offset, board_data(board, i), theirs.size);
    }
    finish_round(plan, visit, slice_of(plan, visit, 0).size);
    visit->second_round = false;
    return true;
}

NOINLINE static void begin_among_many(struct plan *plan, struct visit visit, chunk_step *take_chunk)
{
    begin(plan, &visit, take_chunk);
}

bool visit_reduce(struct plan *plan, const struct team *team, const void *in, void *out, size_t count,
                  int root)
{
    const struct datatype *type = plan->reduction.type;
    bool crowded = team->board->crowded;
    size_t length = count * type->size;
    bool sliced = team->size > 2 && length > (crowded ? LONG_REDUCTION_IF_CROWDED : LONG_REDUCTION);
    if (!plan->reduction.predefined || !type->dense || (!sliced && !crowded && team->size > MOST_TO_READ))
        return false;

    struct visit visit;
    describe(&visit, team, blocks_of_bytes(in, length), blocks_of_bytes(out, length), root);
    if (length > visit.chunk)
        visit.chunk -= visit.chunk % type->size;
    size_t part = sliced ? visit.chunk / team->size + type->size : length;
    if (team->size > 2 && length > 0)
        visit.temporaries = plan_scratch(plan, (__builtin_ctz(fold_leaves(team->size)) + 1) * part);
    if (sliced && root != EVERYONE && root != team->me)
        visit.in.first.base = plan_scratch(plan, part);

    if (sliced || (crowded && root == EVERYONE && team->size > 2))
        begin_among_many(plan, visit, sliced ? reduce_chunk_in_slices : meet);
    else
        begin(plan, &visit, reduce_chunk);
    return true;
}
