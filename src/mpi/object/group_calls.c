/* The MPI_Group_ calls. */
#include "mpi/handle.h"
#include "mpi/object/arguments.h"
#include "mpi/object/group.h"
#include "util/memory.h"

int PMPI_Group_size(MPI_Group handle, int *size)
{
    ENTER();
    struct group *group;
    TRY(resolve_group(NULL, handle, &group));
    TRY(check_pointer(NULL, size, "size"));
    *size = group->size;
    return MPI_SUCCESS;
}
EXPORT(MPI_Group_size);

int PMPI_Group_rank(MPI_Group handle, int *rank)
{
    ENTER();
    struct group *group;
    TRY(resolve_group(NULL, handle, &group));
    TRY(check_pointer(NULL, rank, "rank"));
    *rank = group->rank;
    return MPI_SUCCESS;
}
EXPORT(MPI_Group_rank);

int PMPI_Group_free(MPI_Group *handle)
{
    ENTER();
    struct group *group;
    TRY(check_pointer(NULL, handle, "group"));
    TRY(resolve_group(NULL, *handle, &group));
    if (*handle != MPI_GROUP_EMPTY) { /* which the constructors return, so programs free it */
        handle_free(HANDLE_GROUP, *handle);
        group_release(group);
    }
    *handle = MPI_GROUP_NULL;
    return MPI_SUCCESS;
}
EXPORT(MPI_Group_free);

int PMPI_Group_compare(MPI_Group handle1, MPI_Group handle2, int *result)
{
    ENTER();
    struct group *one, *other;
    TRY(resolve_group(NULL, handle1, &one));
    TRY(resolve_group(NULL, handle2, &other));
    TRY(check_pointer(NULL, result, "result"));
    *result = group_compare(one, other);
    return MPI_SUCCESS;
}
EXPORT(MPI_Group_compare);

int PMPI_Group_translate_ranks(MPI_Group handle1, int n, const int ranks1[], MPI_Group handle2, int ranks2[])
{
    ENTER();
    struct group *from, *to;
    TRY(resolve_group(NULL, handle1, &from));
    TRY(resolve_group(NULL, handle2, &to));
    TRY(check_array(NULL, n, "n", ranks1, "ranks1"));
    TRY(check_array(NULL, n, "n", ranks2, "ranks2"));
    for (int i = 0; i < n; i++) {
        int rank = ranks1[i];
        if (rank != MPI_PROC_NULL) {
            TRY(check_rank_below(NULL, rank, from->size, "ranks1"));
            rank = group_find(to, from->members[rank]);
        }
        ranks2[i] = rank;
    }
    return MPI_SUCCESS;
}
EXPORT(MPI_Group_translate_ranks);

enum combination { UNION, INTERSECTION, DIFFERENCE };

/* Adds the members of `from` that are, or are not, in `filter`. */
static void add_filtered(struct group *result, const struct group *from, struct group *filter, bool inside)
{
    for (int i = 0; i < from->size; i++)
        if ((group_find(filter, from->members[i]) != MPI_UNDEFINED) == inside)
            group_add(result, from->members[i]);
}

static int combine(MPI_Group handle1, MPI_Group handle2, enum combination how, MPI_Group *made)
{
    struct group *first, *second;
    TRY(resolve_group(NULL, handle1, &first));
    TRY(resolve_group(NULL, handle2, &second));
    TRY(check_pointer(NULL, made, "newgroup"));
    struct group *result = group_new(first->size + (how == UNION ? second->size : 0));
    if (how == UNION) {
        for (int i = 0; i < first->size; i++)
            group_add(result, first->members[i]);
        add_filtered(result, second, first, false);
    } else {
        add_filtered(result, first, second, how == INTERSECTION);
    }
    *made = group_handle(result);
    return MPI_SUCCESS;
}

int PMPI_Group_union(MPI_Group group1, MPI_Group group2, MPI_Group *made)
{
    ENTER();
    return combine(group1, group2, UNION, made);
}
EXPORT(MPI_Group_union);

int PMPI_Group_intersection(MPI_Group group1, MPI_Group group2, MPI_Group *made)
{
    ENTER();
    return combine(group1, group2, INTERSECTION, made);
}
EXPORT(MPI_Group_intersection);

int PMPI_Group_difference(MPI_Group group1, MPI_Group group2, MPI_Group *made)
{
    ENTER();
    return combine(group1, group2, DIFFERENCE, made);
}
EXPORT(MPI_Group_difference);

/* The ranks that the program lists, one by one or in ranges. */
struct selection {
    const struct group *from;
    bool *listed; /* by rank */
    int *ranks;
    int count;
};

static int select_rank(struct selection *selection, int rank, const char *argument)
{
    TRY(check_rank_below(NULL, rank, selection->from->size, argument));
    if (selection->listed[rank])
        return raise_error(NULL, MPI_ERR_RANK, "rank %d is in %s twice.\nList each rank once.", rank,
                           argument);
    selection->listed[rank] = true;
    selection->ranks[selection->count++] = rank;
    return MPI_SUCCESS;
}

static int select_range(struct selection *selection, const int range[3])
{
    int first = range[0], last = range[1], stride = range[2];
    if (stride == 0 || (stride > 0 ? first > last : first < last))
        return raise_error(NULL, MPI_ERR_ARG,
                           "a stride of %d does not lead from rank %d to rank %d.\n"
                           "Give each range as {first, last, stride}.",
                           stride, first, last);
    for (int64_t rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride)
        TRY(select_rank(selection, (int)rank, "ranges"));
    return MPI_SUCCESS;
}

static struct group *selected_group(const struct selection *selection, bool include)
{
    const struct group *from = selection->from;
    struct group *result = group_new(include ? selection->count : from->size - selection->count);
    if (include) {
        for (int i = 0; i < selection->count; i++)
            group_add(result, from->members[selection->ranks[i]]);
    } else {
        for (int rank = 0; rank < from->size; rank++)
            if (!selection->listed[rank])
                group_add(result, from->members[rank]);
    }
    return result;
}

enum { EXCLUDE = 0, INCLUDE = 1, RANGES = 2 };

static int subset(MPI_Group handle, int n, const int *list, unsigned how, MPI_Group *made)
{
    struct group *from;
    TRY(resolve_group(NULL, handle, &from));
    TRY(check_array(NULL, n, "n", list, how & RANGES ? "ranges" : "ranks"));
    TRY(check_pointer(NULL, made, "newgroup"));
    struct selection selection = {from, allocate(from->size, sizeof(bool)), allocate(from->size, sizeof(int)),
                                  0};
    int error = MPI_SUCCESS;
    for (int i = 0; i < n && error == MPI_SUCCESS; i++)
        error =
            how & RANGES ? select_range(&selection, &list[3 * i]) : select_rank(&selection, list[i], "ranks");
    if (error == MPI_SUCCESS)
        *made = group_handle(selected_group(&selection, how & INCLUDE));
    free(selection.listed);
    free(selection.ranks);
    return error;
}

int PMPI_Group_incl(MPI_Group group, int n, const int ranks[], MPI_Group *made)
{
    ENTER();
    return subset(group, n, ranks, INCLUDE, made);
}
EXPORT(MPI_Group_incl);

int PMPI_Group_excl(MPI_Group group, int n, const int ranks[], MPI_Group *made)
{
    ENTER();
    return subset(group, n, ranks, EXCLUDE, made);
}
EXPORT(MPI_Group_excl);

int PMPI_Group_range_incl(MPI_Group group, int n, int ranges[][3], MPI_Group *made)
{
    ENTER();
    return subset(group, n, (const int *)ranges, INCLUDE | RANGES, made);
}
EXPORT(MPI_Group_range_incl);

int PMPI_Group_range_excl(MPI_Group group, int n, int ranges[][3], MPI_Group *made)
{
    ENTER();
    return subset(group, n, (const int *)ranges, EXCLUDE | RANGES, made);
}
EXPORT(MPI_Group_range_excl);
