#include "coll/board.h"
#include "core/shared.h"

void board_wake(const struct board *board, int index)
{
    if (index != EVERYONE) {
        shared_wake(board->seats[index].job_rank);
        return;
    }
    for (int i = 0; i < board->size; i++)
        if (i != board->me)
            shared_wake(board->seats[i].job_rank);
}

/* Whether this round's notice and the ring up to `end` are free once the rounds before `finished` are over.
 */
static bool has_room(const struct board *board, uint64_t finished, uint64_t end)
{
    return finished >= board->round ||
           (board->round - finished < NOTICES && end - board->starts[finished % NOTICES] <= RING_SIZE);
}

__attribute__((noinline)) static bool look_for_room(struct board *board, uint64_t end)
{
    uint64_t least = board->round;
    for (int i = 0; i < board->size; i++) {
        if (i == board->me)
            continue;
        /* These are sequentially consistent, like their partners in publish(): either we see the new
         * value, or that rank sees `watched` and wakes us. Its reads come before our writes, too. */
        struct desk *desk = board->seats[i].desk;
        uint64_t finished = desk->finished;
        if (!has_room(board, finished, end)) {
            if (!desk->watched)
                desk->watched = true;
            finished = desk->finished;
            if (!has_room(board, finished, end))
                return false;
        }
        least = MIN(least, finished);
    }
    board->safe = least;
    return true;
}

ALWAYS_INLINE char *board_reserve(struct board *board, size_t size)
{
    uint64_t start = board->head, end = start;
    if (size > NOTICE_ROOM) {
        if (start % RING_SIZE + size > RING_SIZE)
            start = roundup(start, RING_SIZE);
        end = start + roundup(size, LINE);
    }
    if (unlikely(!has_room(board, board->safe, end)) && !look_for_room(board, end))
        return NULL;
    board->head = end;
    return size > NOTICE_ROOM ? board->mine->ring + start % RING_SIZE
                              : board->mine->notices[board->round % NOTICES].room;
}

ALWAYS_INLINE void board_post(struct board *board, const char *data, uint32_t sequence, uint32_t label,
                              uint64_t length)
{
    struct notice *notice = &board->mine->notices[board->round % NOTICES];
    notice->length = length;
    notice->sequence = sequence;
    notice->label = label;
    notice->offset = (uint32_t)(data - (const char *)board->mine);
    atomic_store_explicit(&notice->round, board->round, memory_order_release);
}

static void publish(struct board *board)
{
    board->unpublished = 0;
    board->mine->finished = board->round;
    if (board->mine->watched) {
        board->mine->watched = false;
        board_wake(board, EVERYONE);
    }
}

ALWAYS_INLINE void board_finish_round(struct board *board, size_t size)
{
    board->starts[++board->round % NOTICES] = board->head;
    board->unpublished += size;
    /* Rarely enough to keep the cache line still, yet what is left unsaid never fills a writer's desk. */
    if (board->round % (NOTICES / 4) == 0 || board->unpublished >= RING_SIZE / 8)
        publish(board);
}

bool board_arrive(struct board *board)
{
    /* The chain of these makes every notice visible to the last rank. */
    struct desk *first = board->seats[0].desk;
    if (atomic_fetch_add_explicit(&first->arrivals, 1, memory_order_acq_rel) + 1 < (uint32_t)board->size)
        return false;
    atomic_store_explicit(&first->arrivals, 0, memory_order_relaxed);
    return true;
}

void board_close(struct board *board)
{
    /* Release, paired with board_closer(): it covers the closer's notice, and the reset of `arrivals`. */
    atomic_store_explicit(&board->seats[0].desk->closed, board->round * MAX_RANKS + board->me,
                          memory_order_release);
    board_wake(board, EVERYONE);
}

int board_closer(const struct board *board)
{
    uint64_t closed = atomic_load_explicit(&board->seats[0].desk->closed, memory_order_acquire);
    uint64_t closer = closed - board->round * MAX_RANKS;
    return closer < (uint64_t)board->size ? (int)closer : -1;
}
