/* Groups: ordered sets of the job's ranks. They never change, so communicators and handles share them. */
#ifndef MPI_OBJECT_GROUP_H
#define MPI_OBJECT_GROUP_H

#include "mpi/call.h"

struct group {
    size_t references;
    int size;
    int rank; /* this process's, or MPI_UNDEFINED */
    int *members;
    struct group_entry *index; /* sorted by member, on first use */
};

/* An empty group with one reference, to be filled by group_add() before it is used. */
struct group *group_new(size_t capacity);
void group_add(struct group *group, int member);

static inline struct group *group_hold(struct group *group)
{
    group->references++;
    return group;
}

void group_release(struct group *group);

/* The rank in `group` of a rank of the job, or MPI_UNDEFINED. */
int group_find(struct group *group, int member);

/* MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL. */
int group_compare(struct group *one, struct group *other);

int resolve_group(struct comm *comm, MPI_Group handle, struct group **group);

/* Takes over the caller's reference. */
MPI_Group group_handle(struct group *group);

#endif
