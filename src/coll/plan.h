/* Plans. An algorithm is straight-line code that writes down this rank's steps; a task then carries them
 * out in order. So one text serves the blocking and the nonblocking call.
 *
 * Sends and receives only begin at their step: plan_wait() is what holds later steps back. */
#ifndef COLL_PLAN_H
#define COLL_PLAN_H

#include "coll/coll.h"
#include "coll/team.h"

/* How many ranks to deal with between waits, so that outstanding requests stay bounded. */
enum { BATCH = 32 };

/* The operation byte of a label is an enum collective and these flags. */
enum {
    LABEL_COLLECTIVE = 0x1f,
    LABEL_LONG = 0x40,  /* from the algorithm for long data; it must not be taken for the other's message */
    LABEL_FAILED = 0x80 /* the sender has met an error, so its data is not to be trusted */
};

struct plan {
    struct comm *comm;
    struct coll_state *state;
    uint32_t sequence, label;
    bool blocking, holds_reduction;
    struct reduction reduction;

    struct step *steps;
    size_t count, capacity;
    size_t next, oldest; /* steps from `oldest` up to `next` may have requests under way */
    bool holds_types;

    int error;
    char *detail;
    bool has_strays; /* requests that were given up, and may still use the scratch memory */
    bool derailed;   /* the peers follow other plans, so waiting for them is futile */

    char *scratch;
    size_t scratch_size, scratch_wanted;
    struct overflow *overflows; /* what did not fit in `scratch` */
    struct plan *next_spare;
};

struct plan *plan_new(struct comm *comm, enum collective which, int root);
struct request *plan_begin(struct plan *plan);

/* Marks the messages that follow with LABEL_LONG, or not; returns `is_long`. */
bool plan_choose_long(struct plan *plan, bool is_long);

void plan_send(struct plan *plan, const struct team *team, int to, struct buffer data);
void plan_receive(struct plan *plan, const struct team *team, int from, struct buffer data);
void plan_wait(struct plan *plan);

/* Like a message to oneself: the sizes must agree. */
void plan_copy(struct plan *plan, struct buffer to, struct buffer from);

/* Fails unless the uint64_t at `stated`, by then, is `expected`. It is the length of `rank`'s data. */
void plan_check_length(struct plan *plan, const char *stated, size_t expected, int rank);

/* See visit.h. The plan holds the types of the two buffers. */
struct visit;
void plan_visit(struct plan *plan, struct visit *visit, struct buffer out, struct buffer in);

void plan_set_reduction(struct plan *plan, const struct reduction *reduction);
void plan_combine(struct plan *plan, void *out, const void *left, const void *right, size_t count);

/* Memory that lasts as long as the plan: for bytes, or for values of the reduction's type. */
void *plan_scratch(struct plan *plan, size_t size);
char *plan_scratch_values(struct plan *plan, size_t count);

static inline struct buffer plan_scratch_buffer(struct plan *plan, size_t size)
{
    return buffer_of_bytes(plan_scratch(plan, size), size);
}

static inline char *plan_value(const struct plan *plan, const void *base, size_t index)
{
    return displaced(base, (int64_t)index, plan->reduction.type->extent);
}

static inline struct buffer plan_values(const struct plan *plan, const void *base, size_t count)
{
    return buffer_of(base, count, plan->reduction.type);
}

/* In the loop of an algorithm that deals with many ranks, after the one numbered `index`. */
static inline void plan_pace(struct plan *plan, int index)
{
    if (index % BATCH == BATCH - 1)
        plan_wait(plan);
}

/* Fails the plan, because what `rank` sent is not what this rank expects. The first failure is reported. */
COLD void plan_disagree(struct plan *plan, int rank, uint32_t their_label, uint64_t their_size,
                        uint32_t our_label, uint64_t our_size);

/* What a rank keeps from one collective to the next, whatever the communicator. */
struct coll_pool {
    size_t users;
    bool job_is_ending; /* until then it outlasts its users */
    struct plan *spares;
    int spare_count;
    int board_count; /* with the retired ones */
    struct board *retired;
};

struct coll_pool *pool_join(void);
void pool_leave(struct coll_pool *pool);
struct plan *pool_take_plan(struct coll_pool *pool);
void pool_return_plan(struct coll_pool *pool, struct plan *plan);

#endif
