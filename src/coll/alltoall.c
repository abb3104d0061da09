/* All-to-all and neighbourhood exchanges. An empty block is sent too, or it could not be told from a block
 * that the other side expects. */
#include "coll/patterns.h"
#include "coll/visit.h"

enum { LONG_BLOCK = 512, FEW_RANKS = 8 };
#define MOST_SET_ASIDE (256 * KIB) /* in place, by copying all that is to be sent */

/* In turn t, rank r sends to r + t and hears from r - t, so that no rank is everyone's target at once. */
static void exchange_directly(struct plan *plan, const struct blocks *out, const struct blocks *in)
{
    const struct comm *comm = plan->comm;
    const struct team *peers = &plan->state->remote;
    int turns = MAX(comm->size, comm->peer_count);
    for (int turn = comm->inter ? 0 : 1; turn < turns; turn++) {
        int to = (comm->rank + turn) % turns, from = (comm->rank - turn + turns) % turns;
        if (to < peers->size)
            plan_send(plan, peers, to, block_at(out, to));
        if (from < peers->size)
            plan_receive(plan, peers, from, block_at(in, from));
        plan_pace(plan, turn);
    }
    if (!comm->inter)
        plan_copy(plan, block_at(in, comm->rank), block_at(out, comm->rank));
}

/* Between the blocks whose index has `bit`, and a bundle of them. Returns the part of the bundle used. */
static struct buffer copy_bundle(struct plan *plan, const struct pieces *held, int bit, char *bundle,
                                 bool pack)
{
    size_t used = 0;
    for (int first = bit; first < held->count; first += 2 * bit) {
        struct buffer run = piece_range(held, first, MIN(first + bit, held->count));
        struct buffer packed = buffer_of_bytes(bundle + used, run.size);
        plan_copy(plan, pack ? packed : run, pack ? run : packed);
        used += run.size;
    }
    return buffer_of_bytes(bundle, used);
}

/* Bruck's algorithm: a block that has i ranks to go makes one hop for each bit of i. */
static void exchange_in_hops(struct plan *plan, const struct blocks *out, const struct blocks *in)
{
    const struct team *team = &plan->state->all;
    size_t size = in->first.size, total = size * team->size;
    struct pieces held = {blocks_of_bytes(plan_scratch(plan, total), size), team->size, team->size, NULL};
    char *leaving = plan_scratch(plan, total / 2), *arriving = plan_scratch(plan, total / 2);
    for (int i = 0; i < team->size; i++)
        plan_copy(plan, block_at(&held.units, i), block_at(out, team_around(team, i)));
    for (int bit = 1; bit < team->size; bit *= 2) {
        struct buffer bundle = copy_bundle(plan, &held, bit, leaving, true);
        plan_send(plan, team, team_around(team, bit), bundle);
        plan_receive(plan, team, team_around(team, -bit), buffer_of_bytes(arriving, bundle.size));
        plan_wait(plan);
        copy_bundle(plan, &held, bit, arriving, false);
    }
    for (int i = 0; i < team->size; i++)
        plan_copy(plan, block_at(in, team_around(team, -i)), block_at(&held.units, i));
}

/* In turn t, the ranks that add up to t swap blocks. With room for everything, no turn waits for another.
 * Both ways match each other, so ranks need not agree on which to take. */
static void exchange_in_place(struct plan *plan, const struct blocks *blocks)
{
    const struct team *team = &plan->state->all;
    size_t room = MOST_SET_ASIDE, total = 0, used = 0;
    for (int i = 0; i < team->size; i++) {
        room = MAX(room, block_at(blocks, i).size);
        total += block_at(blocks, i).size;
    }
    char *aside = plan_scratch(plan, MIN(room, total));
    for (int turn = 0; turn < team->size; turn++) {
        int partner = (turn - team->me + team->size) % team->size;
        struct buffer block = block_at(blocks, partner);
        if (partner == team->me)
            continue;
        if (used + block.size > room) {
            plan_wait(plan);
            used = 0;
        }
        struct buffer leaving = buffer_of_bytes(aside + used, block.size);
        used += block.size;
        plan_copy(plan, leaving, block);
        plan_send(plan, team, partner, leaving);
        plan_receive(plan, team, partner, block);
        plan_pace(plan, turn);
    }
}

struct request *coll_alltoall(struct comm *comm, enum collective which, const struct blocks *out,
                              const struct blocks *in)
{
    struct plan *plan = plan_new(comm, which, NO_ROOT);
    const struct team *team = &plan->state->all;
    if (which == COLL_ALLTOALL && team->board)
        visit_alltoall(plan, team, out, in);
    else if (which == COLL_ALLTOALL && !comm->inter && comm->size > FEW_RANKS &&
             !plan_choose_long(plan, in->first.size >= LONG_BLOCK))
        exchange_in_hops(plan, out ? out : in, in);
    else if (out)
        exchange_directly(plan, out, in);
    else
        exchange_in_place(plan, in);
    return plan_begin(plan);
}

struct request *coll_neighbours(struct comm *comm, enum collective which, const struct edges *out,
                                const struct edges *in, bool cartesian)
{
    struct plan *plan = plan_new(comm, which, NO_ROOT);
    const struct team *team = &plan->state->all;
    for (int i = 0; i < out->count; i++)
        if (out->ranks[i] != MPI_PROC_NULL)
            plan_send(plan, team, out->ranks[i], block_at(&out->blocks, i));
    for (int i = 0; i < in->count; i++) {
        /* What a rank sends downwards, first, arrives from above. The order matters when a periodic
         * dimension is so short that one rank is both neighbours. */
        int edge = cartesian ? i ^ 1 : i;
        if (in->ranks[edge] != MPI_PROC_NULL)
            plan_receive(plan, team, in->ranks[edge], block_at(&in->blocks, edge));
    }
    return plan_begin(plan);
}
