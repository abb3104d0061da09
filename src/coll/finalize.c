/* The last barrier goes up and down binary trees, so that it opens only a few connections on any rank. */
#include "coll/plan.h"

static const struct buffer nothing;

static void climb(struct plan *plan, const struct team *team)
{
    for (int child = 2 * team->me + 1; child <= 2 * team->me + 2 && child < team->size; child++)
        plan_receive(plan, team, child, nothing);
    plan_wait(plan);
    if (team->me > 0) {
        plan_send(plan, team, (team->me - 1) / 2, nothing);
        plan_receive(plan, team, (team->me - 1) / 2, nothing);
        plan_wait(plan);
    }
}

static void descend(struct plan *plan, const struct team *team)
{
    for (int child = 2 * team->me + 1; child <= 2 * team->me + 2 && child < team->size; child++)
        plan_send(plan, team, child, nothing);
}

struct request *coll_finalize(struct comm *world)
{
    struct plan *plan = plan_new(world, COLL_FINALIZE, NO_ROOT);
    const struct coll_state *state = plan->state;
    state->pool->job_is_ending = true;
    const struct team *near = state->two_levels ? &state->node : &state->all;
    climb(plan, near);
    if (state->two_levels && near->me == 0) {
        climb(plan, &state->leaders);
        descend(plan, &state->leaders);
    }
    descend(plan, near);
    return plan_begin(plan);
}
