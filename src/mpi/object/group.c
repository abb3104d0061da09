#include "mpi/object/group.h"

#include "mpi/handle.h"
#include "util/memory.h"

struct group_entry {
    int member, rank;
};

static struct group empty_group = {.references = 1, .rank = MPI_UNDEFINED};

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

static int by_member(const void *one, const void *other)
{
    return ((const struct group_entry *)one)->member - ((const struct group_entry *)other)->member;
}

int group_find(struct group *group, int member)
{
    if (member < group->size && group->members[member] == member)
        return member; /* so the world needs no index */
    if (!group->index) {
        group->index = allocate(group->size, sizeof *group->index);
        for (int i = 0; i < group->size; i++)
            group->index[i] = (struct group_entry){group->members[i], i};
        qsort(group->index, group->size, sizeof *group->index, by_member);
    }
    const struct group_entry *found =
        bsearch(&(struct group_entry){.member = member}, group->index, group->size, sizeof *found, by_member);
    return found ? found->rank : MPI_UNDEFINED;
}

int group_compare(struct group *one, struct group *other)
{
    if (one->size != other->size)
        return MPI_UNEQUAL;
    int result = MPI_IDENT;
    for (int i = 0; i < one->size; i++) {
        if (one->members[i] == other->members[i])
            continue;
        if (group_find(other, one->members[i]) == MPI_UNDEFINED)
            return MPI_UNEQUAL;
        result = MPI_SIMILAR;
    }
    return result;
}

int resolve_group(struct comm *comm, MPI_Group handle, struct group **group)
{
    *group = handle == MPI_GROUP_EMPTY ? &empty_group : handle_object(HANDLE_GROUP, handle);
    return *group ? MPI_SUCCESS : raise_bad_handle(comm, HANDLE_GROUP, handle);
}

MPI_Group group_handle(struct group *group)
{
    if (group->size > 0)
        return handle_new(HANDLE_GROUP, group);
    group_release(group);
    return MPI_GROUP_EMPTY;
}
