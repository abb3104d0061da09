/* A board: shared memory in which a communicator's ranks on one node meet. Each rank has a desk that it alone
 * posts on, and that the others read, so data meant for many is copied in only once.
 *
 * All ranks go through the same numbered rounds. In a round a rank may post one notice, may read the others',
 * and then finishes the round. A notice's place is used again once every rank has finished its round. */
#ifndef COLL_BOARD_H
#define COLL_BOARD_H

#include "coll/plan.h"
#include <stdatomic.h>

enum { EVERYONE = -1, NOTICES = 64, NOTICE_ROOM = 96, FIRST_LINE_ROOM = 32, LINE = 64 };
#define RING_SIZE (256 * KIB)
#define MOST_PER_ROUND (RING_SIZE / 4)
#define TRAY_SIZE (128 * KIB)
enum { ON_TRAY, IN_NOTICE }; /* as offsets */

struct notice {
    _Alignas(2 * LINE) _Atomic uint64_t stamp; /* written last; see stamp_of() */
    uint64_t length;                           /* of the whole operation's data, as its writer sees it */
    uint32_t sequence, label;
    uint32_t offset; /* of the data, from the start of the desk */
    _Alignas(32) char room[NOTICE_ROOM];
};

struct desk {
    _Alignas(2 * LINE) _Atomic uint64_t finished; /* the rounds before this one; published now and then */
    _Atomic uint32_t departures;                  /* the ranks that will never touch this desk again */

    /* On the first desk only; see board_arrive(). */
    _Alignas(2 * LINE) _Atomic uint32_t arrivals;
    _Atomic uint64_t closed; /* the last meeting's round, times MAX_RANKS, plus who closed it */

    struct notice notices[NOTICES], baton;
    char ring[RING_SIZE]; /* for data that a notice has no room for */
    char tray[];          /* only if there are two ranks */
};

struct board {
    int size, me;
    bool crowded; /* the same on all of a node's ranks */
    struct desk *mine;
    uint64_t tickets, serving; /* plans use the board in the order begun */

    uint64_t round;
    uint64_t safe;                  /* every rank is known to have finished the rounds before this one */
    uint64_t head, starts[NOTICES]; /* bytes taken from the ring: by now, and by the start of recent rounds */

    /* When two ranks both give and take, each fills a tray, and then they swap trays. So a rank writes to the
     * cache lines that it has just read, and need not take them from the other CPU first. */
    char *my_tray, *other_tray;

    /* For the same reason, two ranks have a baton each to begin with. That is a notice which belongs to
     * whoever last read it, and which its owner uses before its own. */
    unsigned batons_held;              /* a bit for each desk; as they were when this round began */
    unsigned baton_given, baton_taken; /* in this round */
    unsigned newest_baton;             /* its desk */
    struct notice *posting;

    struct board *next_retired;
    struct seat {
        struct desk *desk;
        const struct notice *heard;
        int job_rank;
    } seats[];
};

/* Where to put `size` bytes for this round's notice, or NULL if there is no room yet. */
char *board_reserve(struct board *board, size_t size, bool on_tray);
void board_post(struct board *board, const char *data, uint32_t sequence, uint32_t label, uint64_t length);
void board_wake(const struct board *board, int index); /* or EVERYONE; call it for a notice's readers */

/* Tells the two writers of a baton apart. */
static inline uint64_t stamp_of(const struct board *board, int writer)
{
    return 2 * board->round + (writer & 1);
}

/* What a rank has posted in this round, or NULL. */
const struct notice *board_hear(struct board *board, int index);

/* The data of a notice that has been heard in this round. */
static inline const char *board_data(const struct board *board, int index)
{
    const struct seat *seat = &board->seats[index];
    uint32_t offset = seat->heard->offset;
    return offset == IN_NOTICE ? seat->heard->room
           : offset == ON_TRAY ? board->other_tray
                               : (const char *)seat->desk + offset;
}

/* `size` is the most that any rank posted in the round, other than on a tray. */
void board_finish_round(struct board *board, size_t size);

static inline void board_swap_trays(struct board *board)
{
    char *emptied = board->other_tray;
    board->other_tray = board->my_tray;
    board->my_tray = emptied;
}

/* A meeting spares each rank from looking at all the others. Each posts and arrives. The last, for which this
 * returns true, closes the meeting in a later round; from then on board_closer() names it, instead of -1. */
bool board_arrive(struct board *board);
void board_close(struct board *board);
int board_closer(const struct board *board);

/* Gives the board up without waiting; its memory is freed when the other ranks have done so too. */
void board_retire(struct coll_pool *pool, struct board *board);
void boards_sweep(struct coll_pool *pool, bool job_is_over);

#endif
