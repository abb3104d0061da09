/* Every way to make a communicator: who is in it, in what order, and that its messages are its own. */
#include "check.h"

static MPI_Group world_group;

static int size_of(MPI_Comm comm)
{
    int count;
    MPI_Comm_size(comm, &count);
    return count;
}

/* Asks the ranks themselves who they are, so that this checks the messages as well as the group. */
static void check_peers(MPI_Comm comm, const int *wanted, int count)
{
    int inter, peers = size_of(comm), *found = calloc(size, sizeof *found);
    MPI_Comm_test_inter(comm, &inter);
    if (inter)
        MPI_Comm_remote_size(comm, &peers);
    CHECK_EQUAL(peers, count);
    MPI_Allgather(&rank, 1, MPI_INT, found, 1, MPI_INT, comm);
    MPI_Group group;
    (inter ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &group);
    for (int i = 0, in_world; i < count; i++) {
        MPI_Group_translate_ranks(group, 1, &i, world_group, &in_world);
        CHECK_EQUAL(in_world, wanted[i]);
        CHECK_EQUAL(found[i], wanted[i]);
    }
    MPI_Group_free(&group);
    free(found);
}

/* Appends first, first + step and so on, while they are ranks. Returns the new length. */
static int add_ranks(int *list, int length, int first, int step)
{
    for (int each = first; each >= 0 && each < size; each += step)
        list[length++] = each;
    return length;
}

static void check_and_free(MPI_Comm comm, int first, int step)
{
    int *wanted = calloc(size, sizeof *wanted);
    check_peers(comm, wanted, add_ranks(wanted, 0, first, step));
    free(wanted);
    MPI_Comm_free(&comm);
    CHECK(comm == MPI_COMM_NULL);
}

static int compare(MPI_Comm one, MPI_Comm other)
{
    int result;
    MPI_Comm_compare(one, other, &result);
    return result;
}

static int last_of_parity(int parity)
{
    return size - 1 - (size - 1 + parity) % 2;
}

static void splits(void)
{
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2 ? INT32_MAX : 0, 7, &comm);
    check_and_free(comm, rank % 2, 2);

    MPI_Comm_split(MPI_COMM_WORLD, 3, rank == 0 ? INT32_MAX : INT32_MIN + size - rank, &comm);
    CHECK_EQUAL(compare(comm, MPI_COMM_WORLD), size > 1 ? MPI_SIMILAR : MPI_CONGRUENT);
    check_and_free(comm, size - 1, -1);

    MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : 0, 0, &comm);
    CHECK_EQUAL(comm == MPI_COMM_NULL, rank == 0);
    if (rank > 0) {
        CHECK_EQUAL(compare(comm, MPI_COMM_WORLD), MPI_UNEQUAL);
        check_and_free(comm, 1, 1);
    }

    int leader, leaders, nodes;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    MPI_Allreduce(&rank, &leader, 1, MPI_INT, MPI_MIN, comm);
    leaders = leader == rank ? size_of(comm) : 0;
    MPI_Allreduce(&leaders, &nodes, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQUAL(nodes, size);
    MPI_Comm_free(&comm);
}

static void from_groups(void)
{
    MPI_Group mine;
    MPI_Comm comm;
    int last = last_of_parity(rank % 2);
    MPI_Group_range_incl(world_group, 1, (int[][3]){{last, 0, -2}}, &mine);
    MPI_Comm_create(MPI_COMM_WORLD, mine, &comm);
    check_and_free(comm, last, -2);

    /* Its set-up messages must pass by a receive that would match any of the program's. */
    MPI_Request pending;
    int got;
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &pending);
    MPI_Comm_create_group(MPI_COMM_WORLD, mine, 5, &comm);
    MPI_Group_free(&mine);
    check_and_free(comm, last, -2);
    MPI_Send(&size, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    CHECK_EQUAL(got, size);
    MPI_Barrier(MPI_COMM_WORLD); /* so that no later message meets that receive */

    MPI_Comm_create_group(MPI_COMM_WORLD, MPI_GROUP_EMPTY, 0, &comm);
    CHECK(comm == MPI_COMM_NULL);
}

static void duplicates(void)
{
    enum { COUNT = 8 };
    MPI_Comm comms[COUNT];
    MPI_Request requests[COUNT];
    int next = (rank + 1) % size, got, last;

    /* Rank 0 starts its duplications only after rank 1 has started all of its own. */
    if (rank == 0 && size > 1)
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++)
        MPI_Comm_idup(MPI_COMM_WORLD, &comms[i], &requests[i]);
    if (rank == 1)
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    CHECK_EQUAL(compare(comms[0], comms[0]), MPI_IDENT);
    CHECK_EQUAL(compare(comms[0], comms[1]), MPI_CONGRUENT);

    for (int i = 0; i < COUNT; i++)
        MPI_Send(&i, 1, MPI_INT, next, 0, comms[i]);
    for (int i = COUNT - 1; i > 0; i--) {
        MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], MPI_STATUS_IGNORE);
        CHECK_EQUAL(got, i);
        MPI_Comm_free(&comms[i]);
    }
    /* A request keeps its communicator alive. */
    MPI_Irecv(&last, 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[0], requests);
    MPI_Comm_free(&comms[0]);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    CHECK_EQUAL(last, 0);
}

static void merge(MPI_Comm inter, int high_side)
{
    MPI_Comm merged;
    int *wanted = calloc(size, sizeof *wanted);
    MPI_Intercomm_merge(inter, rank % 2 == high_side ? -7 : 0, &merged);
    check_peers(merged, wanted, add_ranks(wanted, add_ranks(wanted, 0, !high_side, 2), high_side, 2));
    MPI_Comm_free(&merged);
    free(wanted);
}

static void intercommunicators(void)
{
    int side = rank % 2, other_last = last_of_parity(!side);
    MPI_Comm half, inter, made;
    MPI_Comm_split(MPI_COMM_WORLD, side, 0, &half);
    MPI_Intercomm_create(half, size_of(half) - 1,
                         rank == last_of_parity(side) ? MPI_COMM_WORLD : MPI_COMM_NULL, other_last, 9,
                         &inter);
    CHECK_EQUAL(compare(inter, half), MPI_UNEQUAL);
    MPI_Comm_free(&half);
    merge(inter, 0);
    merge(inter, 1);

    MPI_Comm_dup(inter, &made);
    CHECK_EQUAL(compare(inter, made), MPI_CONGRUENT);
    merge(made, 1);
    check_and_free(made, !side, 2);

    MPI_Comm_split(inter, 0, -rank, &made);
    check_and_free(made, other_last, -2);
    MPI_Comm_split(inter, side, 0, &made); /* no color is on both sides */
    CHECK(made == MPI_COMM_NULL);

    MPI_Group local, first;
    MPI_Comm_group(inter, &local);
    MPI_Group_incl(local, 1, (int[]){0}, &first);
    MPI_Comm_create(inter, first, &made);
    CHECK_EQUAL(made == MPI_COMM_NULL, rank > 1);
    if (rank <= 1)
        check_and_free(made, !side, size);
    MPI_Group_free(&first);
    MPI_Group_free(&local);
    check_and_free(inter, !side, 2);
}

int main(void)
{
    test_begin();
    MPI_Comm_group(MPI_COMM_WORLD, &world_group);
    splits();
    from_groups();
    duplicates();
    if (size > 1)
        intercommunicators();
    MPI_Group_free(&world_group);
    return test_end();
}
