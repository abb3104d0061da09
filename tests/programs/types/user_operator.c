/* A user's operator that does not commute, on a type with holes, both freed while they are in use. */
#include "check.h"
#include <stddef.h>

enum { COUNT = 9000, MODULUS = 10007 };

/* The function x -> scale * x + shift. */
struct line {
    int before, scale, between, shift;
};

static void compose(const struct line *left, struct line *right)
{
    right->shift = (left->scale * right->shift + left->shift) % MODULUS;
    right->scale = left->scale * right->scale % MODULUS;
}

static void compose_all(void *in, void *inout, MPI_Count *length, MPI_Datatype *type)
{
    int bytes;
    MPI_Type_size(*type, &bytes);
    CHECK_EQUAL(bytes, 2 * sizeof(int));
    for (MPI_Count i = 0; i < *length; i++)
        compose((struct line *)in + i, (struct line *)inout + i);
}

static void compose_few(void *in, void *inout, int *length, MPI_Datatype *type)
{
    compose_all(in, inout, &(MPI_Count){*length}, type);
}

static struct line line_of(int owner, int index)
{
    return (struct line){-1, 2 + owner + index % 7, -2, owner * 5 + index};
}

static void check_allreduce(MPI_Op op, int count, int in_place)
{
    static struct line mine[COUNT], lines[COUNT];
    for (int i = 0; i < count; i++) {
        mine[i] = line_of(rank, i);
        lines[i] = in_place ? mine[i] : line_of(size, 0);
    }
    MPI_Datatype fields, type;
    MPI_Aint places[] = {offsetof(struct line, scale), offsetof(struct line, shift)};
    MPI_Type_create_hindexed_block(2, 1, places, MPI_INT, &fields);
    MPI_Type_create_resized(fields, 0, sizeof(struct line), &type);
    MPI_Type_commit(&type);
    MPI_Request request;
    MPI_Iallreduce(in_place ? MPI_IN_PLACE : mine, lines, count, type, op, MPI_COMM_WORLD, &request);
    MPI_Type_free(&fields);
    MPI_Type_free(&type);
    MPI_Op_free(&op);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++) {
        struct line wanted = line_of(size - 1, i);
        for (int owner = size - 2; owner >= 0; owner--) {
            struct line left = line_of(owner, i);
            compose(&left, &wanted);
        }
        CHECK(lines[i].scale == wanted.scale && lines[i].shift == wanted.shift);
        CHECK(lines[i].before == -1 && lines[i].between == -2);
    }
}

int main(void)
{
    test_begin();
    MPI_Op op;
    int commutes;
    MPI_Op_commutative(MPI_SUM, &commutes);
    CHECK(commutes);
    for (int in_place = 0; in_place < 2; in_place++) {
        MPI_Op_create(compose_few, 0, &op);
        MPI_Op_commutative(op, &commutes);
        CHECK(!commutes);
        check_allreduce(op, 3, in_place);
        MPI_Op_create_c(compose_all, 0, &op);
        check_allreduce(op, COUNT, in_place);
    }
    return test_end();
}
