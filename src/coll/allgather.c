/* Allgather by dissemination (Bruck): in each round a rank fetches as many blocks as it has, from the rank
 * that many places on. The rounds are logarithmic, and each block reaches each rank once. */
#include "coll/patterns.h"
#include "coll/visit.h"
#include <string.h>

#define LONG_BLOCK (2 * KIB) /* on average: unequal blocks are then not worth packing */

typedef void transfer(struct plan *, const struct team *, int peer, struct buffer);

/* A run of pieces that passes the last one goes on from the first, in a second message. */
static void transfer_run(transfer *how, struct plan *plan, const struct team *team, int peer,
                         const struct pieces *pieces, int first, int count)
{
    how(plan, team, peer, piece_range(pieces, first, MIN(first + count, team->size)));
    if (first + count > team->size)
        how(plan, team, peer, piece_range(pieces, 0, first + count - team->size));
}

void share_pieces(struct plan *plan, const struct team *team, const struct pieces *pieces, bool root_has_all)
{
    for (int have = 1; have < team->size; have *= 2) {
        int count = MIN(have, team->size - have);
        int to = team_around(team, -have), from = team_around(team, have);
        if (!root_has_all || to != 0)
            transfer_run(plan_send, plan, team, to, pieces, team->me, count);
        if (!root_has_all || team->me != 0)
            transfer_run(plan_receive, plan, team, from, pieces, from, count);
        plan_wait(plan);
    }
}

/* The same rounds with a message for each block, for blocks that lie anywhere. */
static void share_blocks(struct plan *plan, const struct team *team, const struct blocks *all)
{
    for (int have = 1; have < team->size; have *= 2) {
        for (int i = 0; i < MIN(have, team->size - have); i++) {
            plan_send(plan, team, team_around(team, -have), block_at(all, team_around(team, i)));
            plan_receive(plan, team, team_around(team, have), block_at(all, team_around(team, have + i)));
            plan_pace(plan, i);
        }
        plan_wait(plan);
    }
}

/* Only the leaders use the network. */
static void share_by_node(struct plan *plan, const struct pieces *pieces)
{
    const struct coll_state *state = plan->state;
    const struct team *leaders = &state->leaders;
    if (state->node.me == 0) {
        receive_from_each(plan, &state->node, &pieces->units);
        plan_wait(plan);
        size_t *starts = plan_scratch(plan, (leaders->size + 1) * sizeof *starts);
        for (int i = 0; i < leaders->size; i++)
            starts[i] = leaders->ranks[i];
        starts[leaders->size] = pieces->total;
        share_pieces(plan, leaders, &(struct pieces){pieces->units, pieces->total, leaders->size, starts},
                     false);
    } else {
        plan_send(plan, &state->node, 0, block_at(&pieces->units, state->all.me));
        plan_wait(plan);
    }
    bcast_in_team(plan, &state->node, piece_range(pieces, 0, pieces->count), 0);
}

static void share_equal(struct plan *plan, const struct buffer *mine, const struct blocks *all)
{
    const struct coll_state *state = plan->state;
    const struct team *team = &state->all;
    struct pieces pieces = {*all, team->size, team->size, NULL};
    if (mine)
        plan_copy(plan, block_at(all, team->me), *mine);
    if (state->two_levels && state->nodes_in_order)
        share_by_node(plan, &pieces);
    else
        share_pieces(plan, team, &pieces, false);
}

/* Unequal blocks packed side by side. Each follows its length, since ranks whose counts differ might still
 * agree on the size of a message that holds several. */
struct parcel {
    struct pieces pieces;
    struct blocks blocks;
};

static struct parcel new_parcel(struct plan *plan, const struct blocks *all, int count)
{
    size_t *starts = plan_scratch(plan, (count + 1) * sizeof *starts);
    struct buffer *each = plan_scratch(plan, count * sizeof *each);
    starts[0] = 0;
    for (int i = 0; i < count; i++)
        starts[i + 1] = starts[i] + sizeof(uint64_t) + block_at(all, i).size;
    char *bytes = plan_scratch(plan, starts[count]);
    for (int i = 0; i < count; i++) {
        uint64_t length = block_at(all, i).size;
        memcpy(bytes + starts[i], &length, sizeof length);
        each[i] = buffer_of_bytes(bytes + starts[i] + sizeof length, length);
    }
    return (struct parcel){{blocks_of_bytes(bytes, 1), starts[count], count, starts}, {.each = each}};
}

static void unpack_parcel(struct plan *plan, const struct parcel *parcel, const struct blocks *all)
{
    for (int i = 0; i < parcel->pieces.count; i++) {
        struct buffer packed = block_at(&parcel->blocks, i);
        plan_check_length(plan, packed.base - sizeof(uint64_t), packed.size, i);
        plan_copy(plan, block_at(all, i), packed);
    }
}

static void share_unequal(struct plan *plan, const struct buffer *mine, const struct blocks *all)
{
    const struct team *team = &plan->state->all;
    size_t total = 0;
    for (int i = 0; i < team->size; i++)
        total += all->each[i].size;
    if (team->size <= 3 || plan_choose_long(plan, total / team->size >= LONG_BLOCK)) {
        if (mine)
            plan_copy(plan, all->each[team->me], *mine);
        share_blocks(plan, team, all);
        return;
    }
    struct parcel parcel = new_parcel(plan, all, team->size);
    plan_copy(plan, block_at(&parcel.blocks, team->me), mine ? *mine : all->each[team->me]);
    share_pieces(plan, team, &parcel.pieces, false);
    unpack_parcel(plan, &parcel, all);
}

/* Each group's rank 0 collects the other group's blocks, and passes them on. */
static void share_between_groups(struct plan *plan, struct buffer mine, const struct blocks *all)
{
    const struct team *remote = &plan->state->remote;
    struct parcel parcel = new_parcel(plan, all, remote->size);
    plan_send(plan, remote, 0, mine);
    if (remote->me == 0)
        receive_from_each(plan, remote, &parcel.blocks);
    plan_wait(plan);
    bcast_in_group(plan, piece_range(&parcel.pieces, 0, remote->size), 0);
    unpack_parcel(plan, &parcel, all);
}

struct request *coll_allgather(struct comm *comm, enum collective which, const struct buffer *mine,
                               const struct blocks *all)
{
    struct plan *plan = plan_new(comm, which, NO_ROOT);
    if (comm->inter)
        share_between_groups(plan, *mine, all);
    else if (all->each)
        share_unequal(plan, mine, all);
    else if (plan->state->all.board)
        visit_allgather(plan, &plan->state->all, mine, all);
    else
        share_equal(plan, mine, all);
    return plan_begin(plan);
}

struct request *coll_allgather_bytes(struct comm *comm, const void *mine, void *all, size_t size)
{
    struct buffer own = buffer_of_bytes(mine, size);
    struct blocks blocks = blocks_of_bytes(all, size);
    return coll_allgather(comm, COLL_ALLGATHER, &own, &blocks);
}
