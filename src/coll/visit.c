#include "coll/visit.h"
#include "coll/fold.h"
#include "core/block.h"
#include "core/rank.h"
#include "util/copy.h"
#include "util/settings.h"

#define LONG_REDUCTION (4 * KIB)
#define LONG_REDUCTION_IF_CROWDED (32 * KIB)
enum {
    MOST_TO_READ = 16
}; /* ranks whose short data one rank reads faster than a tree of messages brings it */

enum { LINGER_SPINS = 256, LINGER_YIELDS = 3 };

/* Deals with the current chunk; false if it has to be called again. */
typedef bool chunk_step(struct plan *, struct visit *);

struct visit {
    chunk_step *take_chunk;
    const struct team *team;
    struct board *board;
    uint64_t ticket;
    int root;
    struct blocks out, in; /* what this rank gives, and where what it gets goes */
    size_t length, chunk;  /* of one rank's block, in bytes */
    size_t done, size;     /* where the current chunk starts, and its size */
    bool stopped;          /* by an error, before the last chunk */

    bool posted, second_round;
    int heard; /* from how many ranks in this round */
    char *temporaries;
};

static void copy_out(char *to, const struct buffer *from, size_t offset, size_t size)
{
    if (unlikely(from->layout))
        type_pack(from->layout, from->base, offset, to, size);
    else
        copy_bytes(to, from->base + offset, size);
}

static void copy_in(const struct buffer *to, size_t offset, const char *from, size_t size)
{
    if (unlikely(to->layout))
        type_unpack(to->layout, to->base, offset, from, size);
    else
        copy_bytes(to->base + offset, from, size);
}

/* The parts of a round */

static ALWAYS_INLINE void post(const struct plan *plan, struct visit *visit, const char *data)
{
    uint32_t label = plan->label | (plan->error ? label_make(LABEL_FAILED, 0) : 0);
    board_post(visit->board, data, plan->sequence, label, visit->length);
    visit->posted = true;
}

/* Posts the current chunk of this rank's data, if it has not yet. */
static ALWAYS_INLINE bool post_chunk(const struct plan *plan, struct visit *visit)
{
    char *data = board_reserve(visit->board, visit->size);
    if (!data)
        return false;
    if (likely(!plan->error))
        copy_out(data, &visit->out.first, visit->done, visit->size);
    post(plan, visit, data);
    return true;
}

static COLD void disagree(struct plan *plan, struct visit *visit, int index, const struct notice *notice)
{
    uint32_t label =
        notice->sequence == plan->sequence ? notice->label : label_make(COLL_OUT_OF_STEP, NO_ROOT);
    plan_disagree(plan, team_rank(visit->team, index), label, notice->length, plan->label, visit->length);
    visit->stopped |= plan->derailed;
}

static ALWAYS_INLINE const struct notice *hear(struct plan *plan, struct visit *visit, int index)
{
    const struct notice *notice = board_notice(visit->board, index, visit->board->round);
    if (notice && unlikely(notice->sequence != plan->sequence || notice->label != plan->label ||
                           notice->length != visit->length))
        disagree(plan, visit, index, notice);
    return notice;
}

static ALWAYS_INLINE bool hear_all(struct plan *plan, struct visit *visit)
{
    struct board *board = visit->board;
    for (; visit->heard < board->size; visit->heard++)
        if (visit->heard != board->me && !hear(plan, visit, visit->heard))
            return visit->stopped;
    board->safe = board->round; /* a rank posts only when it has finished the rounds before */
    return true;
}

/* In a round in which all hear all, all learn of an error, so they can stop together. */
static ALWAYS_INLINE bool hear_each_other(struct plan *plan, struct visit *visit)
{
    if (!hear_all(plan, visit))
        return false;
    visit->stopped = plan->error;
    return true;
}

static ALWAYS_INLINE void finish_round(struct visit *visit, size_t size)
{
    board_finish_round(visit->board, size);
    visit->posted = false;
    visit->heard = 0;
    task_advanced();
}

/* Moving data */

static inline bool bcast_chunk(struct plan *plan, struct visit *visit)
{
    struct board *board = visit->board;
    if (board->me == visit->root) {
        if (!post_chunk(plan, visit))
            return false;
        board_wake(board, EVERYONE);
    } else {
        const struct notice *notice = hear(plan, visit, visit->root);
        if (!notice)
            return false;
        if (likely(!plan->error)) {
            copy_in(&visit->out.first, visit->done, board_data(board, visit->root), visit->size);
        } else if (!visit->stopped) {
            visit->length = notice->length; /* to stay in step with the root */
            visit->size = MIN(visit->chunk, visit->length - visit->done);
        }
    }
    finish_round(visit, visit->size);
    return true;
}

/* While the others' chunks are on their way. Blocks with a layout have a step of their own. */
static ALWAYS_INLINE void copy_own_chunk(const struct plan *plan, const struct visit *visit)
{
    struct buffer to = block_at(&visit->in, visit->board->me), from = block_at(&visit->out, visit->board->me);
    if (!to.layout && !from.layout && to.base != from.base && !plan->error)
        copy_bytes(to.base + visit->done, from.base + visit->done, visit->size);
}

static ALWAYS_INLINE void take_block(const struct visit *visit, int from, size_t offset)
{
    struct buffer block = block_at(&visit->in, from);
    copy_in(&block, visit->done, board_data(visit->board, from) + offset, visit->size);
}

static inline bool allgather_chunk(struct plan *plan, struct visit *visit)
{
    struct board *board = visit->board;
    if (!visit->posted) {
        if (!post_chunk(plan, visit))
            return false;
        board_wake(board, EVERYONE);
        copy_own_chunk(plan, visit);
    }
    if (!hear_each_other(plan, visit))
        return false;
    for (int i = 0; i < board->size && !plan->error; i++)
        if (i != board->me)
            take_block(visit, i, 0);
    finish_round(visit, visit->size);
    return true;
}

/* A notice holds a chunk for each of the other ranks, in order. */
static inline bool alltoall_chunk(struct plan *plan, struct visit *visit)
{
    struct board *board = visit->board;
    size_t size = visit->size, total = size * (board->size - 1);
    if (!visit->posted) {
        char *data = board_reserve(board, total);
        if (!data)
            return false;
        for (int i = 0; i < board->size - 1 && !plan->error; i++) {
            struct buffer block = block_at(&visit->out, i + (i >= board->me));
            copy_out(data + i * size, &block, visit->done, size);
        }
        post(plan, visit, data);
        board_wake(board, EVERYONE);
        copy_own_chunk(plan, visit);
    }
    if (!hear_each_other(plan, visit))
        return false;
    for (int i = 0; i < board->size && !plan->error; i++)
        if (i != board->me)
            take_block(visit, i, (board->me - (board->me > i)) * size);
    finish_round(visit, total);
    return true;
}

/* Reducing */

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

static ALWAYS_INLINE void fold_part(const struct plan *plan, const struct visit *visit, struct part part,
                                    char *into)
{
    if (part.size == 0 || plan->error)
        return;
    size_t values = (uint32_t)part.size / (uint32_t)plan->reduction.type->size;
    if (visit->board->size == 2)
        reduction_apply(&plan->reduction, into, operand(visit, 0, part), operand(visit, 1, part), values);
    else
        fold_leaves_at(plan, visit, part, values, 0, fold_leaves(visit->board->size), into,
                       visit->temporaries);
}

static ALWAYS_INLINE char *result_chunk(const struct visit *visit)
{
    return displaced(visit->in.first.base, 1, (int64_t)visit->done);
}

/* Whoever wants the result reduces all of it. */
static inline bool reduce_chunk(struct plan *plan, struct visit *visit)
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
    finish_round(visit, visit->size);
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
        finish_round(visit, visit->size);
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
            copy_in(&visit->in.first, 0, board_data(board, closer), visit->size);
    }
    finish_round(visit, visit->size);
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
        finish_round(visit, visit->size);
        if (visit->stopped)
            return true;
        visit->second_round = true;
    }
    if (!visit->posted && visit->root != board->me) {
        char *data = board_reserve(board, mine.size);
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
    finish_round(visit, slice_of(plan, visit, 0).size);
    visit->second_round = false;
    return true;
}

static ALWAYS_INLINE bool take_chunks(struct plan *plan, struct visit *visit, chunk_step *take_chunk)
{
    do {
        visit->size = MIN(visit->chunk, visit->length - visit->done);
        if (!take_chunk(plan, visit))
            return false;
        visit->done += visit->size;
    } while (visit->done < visit->length && !visit->stopped);
    visit->board->serving++;
    return true;
}

bool visit_advance(struct plan *plan, struct visit *visit)
{
    return visit->board->serving == visit->ticket && take_chunks(plan, visit, visit->take_chunk);
}

/* Planning */

/* Most visits are over in less time than a task takes to make. So one that no step precedes starts at once,
 * and a blocking call stays with it for a moment whenever it is held up. */
static ALWAYS_INLINE bool finish_at_once(struct plan *plan, struct visit *visit, chunk_step *take_chunk)
{
    const struct board *board = visit->board;
    if (unlikely(plan->count > 0 || board->serving != visit->ticket))
        return false;
    uint64_t round = board->round;
    for (int tries = 0; !take_chunks(plan, visit, take_chunk); tries++) {
        if (board->round != round) {
            round = board->round;
            tries = 0;
        }
        if (!plan->blocking || self->lock.in_use || settings.wait == WAITING_SLEEP ||
            tries == (board->crowded ? LINGER_YIELDS : LINGER_SPINS))
            return false;
        block(board->crowded ? BLOCK_YIELD : BLOCK_SPIN, NULL, 0, 0);
    }
    return true;
}

static ALWAYS_INLINE void describe(struct visit *visit, const struct team *team, struct blocks out,
                                   struct blocks in, int root)
{
    visit->team = team;
    visit->board = team->board;
    visit->ticket = team->board->tickets++;
    visit->root = root;
    visit->out = out;
    visit->in = in;
    visit->length = out.first.size;
    visit->chunk = MOST_PER_ROUND;
    visit->done = visit->heard = 0;
    visit->stopped = visit->posted = visit->second_round = false;
}

static ALWAYS_INLINE void begin(struct plan *plan, struct visit *visit, chunk_step *take_chunk)
{
    if (likely(finish_at_once(plan, visit, take_chunk)))
        return;
    visit->take_chunk = take_chunk;
    plan_visit(plan, memcpy(plan_scratch(plan, sizeof *visit), visit, sizeof *visit), visit->out.first,
               visit->in.first);
}

void visit_bcast(struct plan *plan, const struct team *team, const struct buffer *data, int root)
{
    struct visit visit;
    describe(&visit, team, (struct blocks){.first = *data}, (struct blocks){0}, root);
    begin(plan, &visit, bcast_chunk);
}

static ALWAYS_INLINE void plan_own_block(struct plan *plan, struct buffer to, struct buffer from)
{
    if (unlikely(to.layout || from.layout || to.size != from.size))
        plan_copy(plan, to, from);
}

void visit_allgather(struct plan *plan, const struct team *team, const struct buffer *mine,
                     const struct blocks *all)
{
    struct visit visit;
    describe(&visit, team, (struct blocks){.first = mine ? *mine : block_at(all, team->me)}, *all, EVERYONE);
    plan_own_block(plan, block_at(all, team->me), visit.out.first);
    begin(plan, &visit, allgather_chunk);
}

void visit_alltoall(struct plan *plan, const struct team *team, const struct blocks *out,
                    const struct blocks *in)
{
    struct visit visit;
    describe(&visit, team, out ? *out : *in, *in, EVERYONE);
    if (team->size > 2)
        visit.chunk = MOST_PER_ROUND / (team->size - 1) / LINE * LINE;
    plan_own_block(plan, block_at(in, team->me), block_at(&visit.out, team->me));
    begin(plan, &visit, alltoall_chunk);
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

    if (sliced)
        begin(plan, &visit, reduce_chunk_in_slices);
    else if (crowded && root == EVERYONE && team->size > 2)
        begin(plan, &visit, meet);
    else
        begin(plan, &visit, reduce_chunk);
    return true;
}
