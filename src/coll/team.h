/* Teams: the sets of a communicator's ranks that algorithms run on. */
#ifndef COLL_TEAM_H
#define COLL_TEAM_H

#include "coll/coll.h"

struct team {
    struct comm *comm; /* whose peers the members are */
    int size;
    int me;           /* this rank's index, if it is a member */
    const int *ranks; /* by index; NULL if the index is the rank */
    int rotation;     /* see team_from() */
    bool has_deputy;  /* see team_leaders() */
    int deputy_index, deputy;
    struct board *board; /* shared memory of exactly these ranks, or NULL */
};

static inline int team_rank(const struct team *team, int index)
{
    index += team->rotation;
    if (index >= team->size)
        index -= team->size;
    if (team->has_deputy && index == team->deputy_index)
        return team->deputy;
    return team->ranks ? team->ranks[index] : index;
}

/* The index `offset` places on from this rank's, round a circle; `offset` is within one turn. */
static inline int team_around(const struct team *team, int offset)
{
    int index = team->me + offset;
    return index < 0 ? index + team->size : index >= team->size ? index - team->size : index;
}

/* The same team, numbered from `root`. */
static inline struct team team_from(const struct team *team, int root)
{
    struct team rotated = *team;
    rotated.rotation = root;
    rotated.me = team_around(team, -root);
    return rotated;
}

/* What the collectives keep for a communicator. */
struct coll_state {
    struct coll_pool *pool;
    bool blocking;      /* the next collective is */
    coll_alarm *alarm;  /* or NULL */
    struct team all;    /* the local group */
    struct team remote; /* the peers: `all` again, unless this is an intercommunicator */
    struct comm local;  /* carries messages within an intercommunicator's local group */

    struct team node;                /* the ranks of `all` on this node */
    uint64_t meetings, next_attempt; /* to get that team a board; see coll_met() */

    /* The rest is set only if `all` spans several nodes, and has several ranks on one. */
    bool two_levels;
    bool nodes_in_order; /* each node's ranks are consecutive */
    struct team leaders; /* the first rank of each node */
    int *node_of;        /* by rank, an index in `leaders` */
};

COLD struct coll_state *state_create(struct comm *comm);

static inline struct coll_state *state_of(struct comm *comm)
{
    return likely(comm->coll) ? comm->coll : state_create(comm);
}

/* The leaders, with `root` acting for its node. */
struct team team_leaders(const struct coll_state *state, int root);

/* The index in state->node of the rank that acts for this node in team_leaders(). */
int team_node_leader(const struct coll_state *state, int root);

#endif
