#include "mpi/object/group.h"

#include "util/memory.h"

struct group *group_new(size_t capacity)
{
    struct group group = {.references = 1, .rank = MPI_UNDEFINED, .members = allocate(capacity, sizeof(int))};
    return duplicate(&group, sizeof group);
}

void group_add(struct group *group, int member)
{
    if (member == core_job()->rank)
        group->rank = group->size;
    group->members[group->size++] = member;
}

void group_release(struct group *group)
{
    if (--group->references > 0)
        return;
    free(group->members);
    free(group->index);
    free(group);
}
