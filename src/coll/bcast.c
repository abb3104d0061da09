/* Broadcast: down a binomial tree, or for long data as a scatter and an allgather, in which no rank sends
 * more than twice the data (van de Geijn). */
#include "coll/patterns.h"
#include "coll/visit.h"

#define LONG_BCAST (64 * KIB)
#define SHORTEST_PIECE KIB

static void bcast_down_tree(struct plan *plan, const struct team *team, struct buffer data)
{
    int span = binomial_span(team, team->me);
    if (team->me != 0) {
        plan_receive(plan, team, team->me - span, data);
        plan_wait(plan);
    }
    for (span /= 2; span > 0; span /= 2)
        if (team->me + span < team->size)
            plan_send(plan, team, team->me + span, data);
}

static void bcast_in_pieces(struct plan *plan, const struct team *team, struct buffer data)
{
    /* Ranks may describe the data by different types, so it is cut up as bytes. */
    struct buffer packed = data.layout ? plan_scratch_buffer(plan, data.size) : data;
    struct pieces pieces = {blocks_of_bytes(packed.base, 1), packed.size, team->size, NULL};
    if (team->me == 0)
        plan_copy(plan, packed, data);
    scatter_down_tree(plan, team, &pieces, 0);
    plan_wait(plan);
    share_pieces(plan, team, &pieces, true);
    if (team->me != 0)
        plan_copy(plan, data, packed);
}

void bcast_in_team(struct plan *plan, const struct team *team, struct buffer data, int root)
{
    if (team->board) {
        visit_bcast(plan, team, &data, root);
        return;
    }
    struct team from_root = team_from(team, root);
    if (plan_choose_long(plan, team->size > 4 && data.size >= MAX(LONG_BCAST, team->size * SHORTEST_PIECE)))
        bcast_in_pieces(plan, &from_root, data);
    else
        bcast_down_tree(plan, &from_root, data);
    plan_choose_long(plan, false);
}

void bcast_in_group(struct plan *plan, struct buffer data, int root)
{
    const struct coll_state *state = plan->state;
    if (!state->two_levels) {
        bcast_in_team(plan, &state->all, data, root);
        return;
    }
    int leader = team_node_leader(state, root);
    if (state->node.me == leader) {
        struct team leaders = team_leaders(state, root);
        bcast_in_team(plan, &leaders, data, state->node_of[root]);
    }
    bcast_in_team(plan, &state->node, data, leader);
}

struct request *coll_bcast(struct comm *comm, const struct buffer *data, int root)
{
    struct plan *plan = plan_new(comm, COLL_BCAST, root);
    if (plan->state->all.board) {
        visit_bcast(plan, &plan->state->all, data, root);
    } else if (!comm->inter) {
        bcast_in_group(plan, *data, root);
    } else if (root == MPI_ROOT) {
        plan_send(plan, &plan->state->remote, 0, *data);
    } else if (root != MPI_PROC_NULL) {
        if (comm->rank == 0) {
            plan_receive(plan, &plan->state->remote, root, *data);
            plan_wait(plan);
        }
        bcast_in_group(plan, *data, 0);
    }
    return plan_begin(plan);
}

struct request *coll_bcast_bytes(struct comm *comm, void *bytes, size_t size, int root)
{
    struct buffer data = buffer_of_bytes(bytes, size);
    return coll_bcast(comm, &data, root);
}
