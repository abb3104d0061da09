/* Broadcast, allgather and all-to-all on a board. */
#include "coll/rounds.h"

void visit_disagree(struct plan *plan, int rank, size_t length, const struct notice *notice)
{
    uint32_t label =
        notice->sequence == plan->sequence ? notice->label : label_make(COLL_OUT_OF_STEP, NO_ROOT);
    plan_disagree(plan, rank, label, notice->length, plan->label, length);
}

/* Small stores would have to fetch each line from a CPU that read it last time, and one long copy need not.
 */
void visit_pack_for_others(char *to, struct buffer from, size_t offset, size_t size)
{
    _Alignas(LINE) char staged[16 * KIB];
    for (size_t done = 0; done < size; done += sizeof staged) {
        size_t step = MIN(size - done, sizeof staged);
        buffer_read(staged, &from, offset + done, step);
        copy_bytes(to + done, staged, step);
    }
}

bool visit_advance(struct plan *plan, struct visit *visit)
{
    return visit->board->serving == visit->ticket && take_chunks(plan, visit, visit->take_chunk);
}

static ALWAYS_INLINE bool bcast_chunk(struct plan *plan, struct visit *visit)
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
            buffer_write(&visit->out.first, visit->done, board_data(board, visit->root), visit->size);
        } else if (!visit->stopped) {
            visit->length = notice->length; /* to stay in step with the root */
            visit->size = MIN(visit->chunk, visit->length - visit->done);
        }
    }
    finish_round(plan, visit, visit->size);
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
    buffer_write(&block, visit->done, board_data(visit->board, from) + offset, visit->size);
}

static ALWAYS_INLINE bool allgather_chunk(struct plan *plan, struct visit *visit)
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
    finish_round(plan, visit, visit->size);
    return true;
}

/* A notice holds a chunk for each of the other ranks, in order. */
static ALWAYS_INLINE bool alltoall_chunk(struct plan *plan, struct visit *visit)
{
    struct board *board = visit->board;
    size_t size = visit->size, total = size * (board->size - 1);
    if (!visit->posted) {
        char *data = board_reserve(board, total, visit->uses_trays);
        if (!data)
            return false;
        for (int i = 0; i < board->size - 1 && !plan->error; i++) {
            struct buffer block = block_at(&visit->out, i + (i >= board->me));
            fill_notice(visit, data + i * size, &block);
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
    finish_round(plan, visit, total);
    return true;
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
