/* The reductions of a whole communicator: within each node and then among nodes, where that keeps the order
 * that the operator needs. A barrier is an allreduce of nothing. */
#include "coll/fold.h"
#include "coll/visit.h"

static bool by_node(const struct plan *plan)
{
    return plan->state->two_levels && (plan->reduction.commutative || plan->state->nodes_in_order);
}

/* The short way to where a communicator within one node ends up anyway. */
static ALWAYS_INLINE bool on_board(struct plan *plan, const void *in, void *out, size_t count, int root)
{
    const struct team *all = &plan->state->all;
    return all->board && visit_reduce(plan, all, in, out, count, root);
}

static void reduce_in_group(struct plan *plan, const void *in, void *out, size_t count, int root)
{
    const struct coll_state *state = plan->state;
    if (!by_node(plan)) {
        reduce_in_team(plan, &state->all, in, out, count, root);
        return;
    }
    int leader = team_node_leader(state, root);
    bool leads = state->node.me == leader;
    if (leads && state->all.me != root)
        out = plan_scratch_values(plan, count);
    reduce_in_team(plan, &state->node, in, out, count, leader);
    if (leads) {
        struct team leaders = team_leaders(state, root);
        reduce_in_team(plan, &leaders, out, out, count, state->node_of[root]);
    }
}

/* Reduces the local group's values at its rank 0, which sends them to `remote_rank` of the other group. */
static void reduce_for_remote(struct plan *plan, const void *in, size_t count, int remote_rank)
{
    bool leads = plan->comm->rank == 0;
    char *result = leads ? plan_scratch_values(plan, count) : NULL;
    reduce_in_group(plan, in, result, count, 0);
    if (leads)
        plan_send(plan, &plan->state->remote, remote_rank, plan_values(plan, result, count));
}

/* Each group's rank 0 gets the other group's result in `out`. */
static void reduce_across(struct plan *plan, const void *in, void *out, size_t count)
{
    reduce_for_remote(plan, in, count, 0);
    if (plan->comm->rank == 0)
        plan_receive(plan, &plan->state->remote, 0, plan_values(plan, out, count));
    plan_wait(plan);
}

struct request *coll_reduce(struct comm *comm, const struct operands *operands, int root)
{
    struct plan *plan = plan_new(comm, COLL_REDUCE, root);
    if (root == MPI_PROC_NULL)
        return plan_begin(plan);
    plan_set_reduction(plan, &operands->reduction);
    if (on_board(plan, operands->in, operands->out, operands->count, root))
        return plan_begin(plan);
    if (!comm->inter)
        reduce_in_group(plan, operands->in, operands->out, operands->count, root);
    else if (root == MPI_ROOT)
        plan_receive(plan, &plan->state->remote, 0, plan_values(plan, operands->out, operands->count));
    else
        reduce_for_remote(plan, operands->in, operands->count, root);
    return plan_begin(plan);
}

static void allreduce(struct plan *plan, const void *in, void *out, size_t count)
{
    const struct coll_state *state = plan->state;
    if (plan->comm->inter) {
        reduce_across(plan, in, out, count);
        bcast_in_group(plan, plan_values(plan, out, count), 0);
    } else if (by_node(plan)) {
        reduce_in_team(plan, &state->node, in, out, count, 0);
        if (state->node.me == 0)
            allreduce_in_team(plan, &state->leaders, out, out, count);
        else
            plan_wait(plan); /* in place, `out` is still being sent */
        bcast_in_team(plan, &state->node, plan_values(plan, out, count), 0);
    } else {
        allreduce_in_team(plan, &state->all, in, out, count);
    }
}

struct request *coll_allreduce(struct comm *comm, const struct operands *operands)
{
    struct plan *plan = plan_new(comm, COLL_ALLREDUCE, NO_ROOT);
    plan_set_reduction(plan, &operands->reduction);
    if (!on_board(plan, operands->in, operands->out, operands->count, EVERYONE))
        allreduce(plan, operands->in, operands->out, operands->count);
    return plan_begin(plan);
}

struct request *coll_barrier(struct comm *comm)
{
    struct plan *plan = plan_new(comm, COLL_BARRIER, NO_ROOT);
    plan->reduction =
        (struct reduction){.type = type_predefined(MPI_BYTE), .commutative = true, .predefined = true};
    if (!on_board(plan, NULL, NULL, 0, EVERYONE))
        allreduce(plan, NULL, NULL, 0);
    return plan_begin(plan);
}

static void reduce_scatter_across(struct plan *plan, const void *in, void *out, struct pieces *shares)
{
    const struct team *team = &plan->state->all;
    char *result = team->me == 0 ? plan_scratch_values(plan, shares->total) : NULL;
    reduce_across(plan, in, result, shares->total);
    struct buffer mine =
        plan_values(plan, out, piece_start(shares, team->me + 1) - piece_start(shares, team->me));
    if (team->me != 0) {
        plan_receive(plan, team, 0, mine);
        return;
    }
    shares->units = blocks_of(result, 1, plan->reduction.type);
    plan_copy(plan, mine, piece_range(shares, 0, 1));
    for (int i = 1; i < team->size; i++) {
        plan_send(plan, team, i, piece_range(shares, i, i + 1));
        plan_pace(plan, i);
    }
}

struct request *coll_reduce_scatter(struct comm *comm, const struct operands *operands, const size_t *starts)
{
    struct plan *plan = plan_new(comm, starts ? COLL_REDUCE_SCATTER : COLL_REDUCE_SCATTER_BLOCK, NO_ROOT);
    plan_set_reduction(plan, &operands->reduction);
    struct pieces shares = {.total = operands->count, .count = comm->size, .starts = starts};
    if (comm->inter)
        reduce_scatter_across(plan, operands->in, operands->out, &shares);
    else
        reduce_scatter_in_team(plan, &plan->state->all, operands->in, operands->out, &shares);
    return plan_begin(plan);
}

/* In each round a rank puts in front of its values those of as many ranks again (Hillis and Steele). An
 * exclusive scan first moves every rank's values one rank on, and then leaves rank 0 out. */
struct request *coll_scan(struct comm *comm, enum collective which, const struct operands *operands)
{
    struct plan *plan = plan_new(comm, which, NO_ROOT);
    plan_set_reduction(plan, &operands->reduction);
    const struct team *team = &plan->state->all;
    size_t count = operands->count;
    int me = team->me, first = which == COLL_EXSCAN;
    char *incoming = plan_scratch_values(plan, count);
    struct buffer in = plan_values(plan, operands->in, count), out = plan_values(plan, operands->out, count);
    if (which == COLL_EXSCAN) {
        if (me + 1 < team->size)
            plan_send(plan, team, me + 1, in);
        if (me == 0)
            return plan_begin(plan);
        in = operands->in == operands->out ? plan_values(plan, incoming, count) : out;
        plan_receive(plan, team, me - 1, in);
        plan_wait(plan);
    }
    plan_copy(plan, out, in);
    for (int distance = 1; distance < team->size; distance *= 2) {
        if (me + distance < team->size)
            plan_send(plan, team, me + distance, out);
        if (me - distance >= first) {
            plan_receive(plan, team, me - distance, plan_values(plan, incoming, count));
            plan_wait(plan);
            plan_combine(plan, operands->out, incoming, operands->out, count);
        }
    }
    return plan_begin(plan);
}
