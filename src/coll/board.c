#include "coll/board.h"
#include "core/shared.h"
#include "util/spin.h"

/* Short data goes to two cells in turn, so that one can be claimed while the other is read. They are far
 * enough apart that a reader's prefetcher leaves the other alone. */
#define SHORT_DATA (2 * KIB)
#define CELL (4 * KIB)

ALWAYS_INLINE void board_wake(const struct board *board, int index)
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

NOINLINE static bool look_for_room(struct board *board, uint64_t end)
{
    uint64_t least = board->round;
    for (int i = 0; i < board->size; i++) {
        if (i == board->me)
            continue;
        /* Acquire, paired with board_finish_round(): that rank's reads come before our writes. */
        uint64_t finished = atomic_load_explicit(&board->seats[i].desk->finished, memory_order_acquire);
        if (!has_room(board, finished, end))
            return false;
        least = MIN(least, finished);
    }
    board->safe = least;
    return true;
}

ALWAYS_INLINE char *board_reserve(struct board *board, size_t size, bool on_tray)
{
    uint64_t start = board->head, end = start;
    if (size > NOTICE_ROOM && !on_tray) {
        /* Going back to the front early keeps repeated calls on the same few pages. */
        uint64_t front = roundup(start, (uint64_t)RING_SIZE); /* a 32-bit mask would cut it short */
        bool second_cell = size <= SHORT_DATA && start % RING_SIZE == CELL;
        size = size <= SHORT_DATA ? CELL : roundup(size, LINE);
        if (start + size > front ||
            (size <= RING_SIZE / 8 && !second_cell && has_room(board, board->safe, front + 2 * size)))
            start = front;
        end = start + size;
    }
    if (unlikely(!has_room(board, board->safe, end)) && !look_for_room(board, end))
        return NULL;
    board->posting = &board->mine->notices[board->round % NOTICES];
    if (board->batons_held && !on_tray) {
        unsigned desk = board->newest_baton ^ !(board->batons_held >> board->newest_baton & 1);
        board->baton_given = 1U << desk;
        board->posting = &board->seats[desk].desk->baton;
    }
    if (on_tray)
        return board->my_tray;
    board->head = end;
    return size > NOTICE_ROOM ? board->mine->ring + start % RING_SIZE : board->posting->room;
}

ALWAYS_INLINE void board_post(struct board *board, const char *data, uint32_t sequence, uint32_t label,
                              uint64_t length)
{
    struct notice *notice = board->posting;
    notice->length = length;
    notice->sequence = sequence;
    notice->label = label;
    notice->offset = data == notice->room     ? IN_NOTICE
                     : data == board->my_tray ? ON_TRAY
                                              : (uint32_t)(data - (const char *)board->mine);
    atomic_store_explicit(&notice->stamp, stamp_of(board, board->me), memory_order_release);
    if (data != notice->room && data != board->my_tray && length <= SHORT_DATA)
        for (size_t at = 0; at < length; at += LINE)
            prefetch_for_writing(board->mine->ring + (data == board->mine->ring ? CELL : 0) + at);
}

static ALWAYS_INLINE bool is_posted(const struct notice *notice, uint64_t stamp)
{
    /* Acquire, paired with the release in board_post(), which makes the rest and the data visible. */
    return atomic_load_explicit(&notice->stamp, memory_order_acquire) == stamp;
}

ALWAYS_INLINE const struct notice *board_hear(struct board *board, int index)
{
    struct seat *seat = &board->seats[index];
    uint64_t stamp = stamp_of(board, index);
    for (unsigned desk = 0; board->size == 2 && desk < 2; desk++) {
        const struct notice *baton = &board->seats[desk].desk->baton;
        if (board->batons_held >> desk & 1)
            continue;
        if (is_posted(baton, stamp)) {
            board->baton_taken = 1U << desk;
            board->newest_baton = desk;
            return seat->heard = baton;
        }
    }
    const struct notice *notice = &seat->desk->notices[board->round % NOTICES];
    return is_posted(notice, stamp) ? seat->heard = notice : NULL;
}

ALWAYS_INLINE void board_finish_round(struct board *board, size_t size)
{
    board->batons_held ^= board->baton_given ^ board->baton_taken;
    board->baton_given = board->baton_taken = 0;
    board->starts[++board->round % NOTICES] = board->head;
    /* Seldom enough to keep the cache line still; the notices left uncovered never fill a desk. */
    if (board->round % (NOTICES / 4) == 0 || size > NOTICE_ROOM) {
        atomic_store_explicit(&board->mine->finished, board->round, memory_order_release);
        board_wake(board, EVERYONE);
    }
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
