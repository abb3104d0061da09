/* The collective scene: each operation against its definition. */
#include "program.h"

#include "coll/coll.h"
#include "util/memory.h"
#include <string.h>

static uint32_t value_of(int rank, size_t index)
{
    return (uint32_t)rank * 2654435761U + (uint32_t)index * (2 * (uint32_t)rank + 1);
}

/* Of the ranks below `ranks`, in closed form so that a large job stays cheap. */
static uint32_t sum_of(int ranks, size_t index)
{
    uint32_t rank_sum = (uint32_t)(ranks * (ranks - 1) / 2);
    return rank_sum * 2654435761U + (uint32_t)index * (2 * rank_sum + (uint32_t)ranks);
}

/* What must be at `index` of this rank's result. */
static uint32_t result_of(enum collective which, const struct comm *world, int root, size_t count,
                          size_t index)
{
    switch (which) {
    case COLL_BCAST:
        return value_of(root, index);
    case COLL_SCATTER:
        return value_of(root, world->rank * count + index);
    case COLL_GATHER:
    case COLL_ALLGATHER:
        return value_of((int)(index / count), index % count);
    case COLL_ALLTOALL:
        return value_of((int)(index / count), world->rank * count + index % count);
    case COLL_REDUCE_SCATTER_BLOCK:
        return sum_of(world->size, world->rank * count + index);
    case COLL_SCAN:
        return sum_of(world->rank + 1, index);
    default:
        return sum_of(world->size, index);
    }
}

size_t collective_input_blocks(enum collective which, int size)
{
    return which == COLL_SCATTER || which == COLL_ALLTOALL || which == COLL_REDUCE_SCATTER_BLOCK ? size : 1;
}

size_t collective_output_blocks(enum collective which, int size)
{
    return which == COLL_GATHER || which == COLL_ALLGATHER || which == COLL_ALLTOALL ? size : 1;
}

struct request *collective_begin(enum collective which, struct comm *world, int root, const uint32_t *in,
                                 uint32_t *out, size_t count)
{
    struct datatype *type = type_predefined(MPI_UINT32_T);
    struct blocks sent = blocks_of(in, count, type), received = blocks_of(out, count, type);
    struct operands sum = {
        in,
        out,
        count * collective_input_blocks(which, world->size),
        {type, .commutative = true, .predefined = true, .operation = OP_SUM, .number = NUMBER_UINT32}};
    self->call = coll_name(label_make(which, root));
    switch (which) {
    case COLL_BCAST:
        if (world->rank == root)
            memcpy(out, in, count * sizeof *in);
        return coll_bcast(world, &received.first, root);
    case COLL_SCATTER:
        return coll_scatter(world, which, &received.first, &sent, root);
    case COLL_GATHER:
        return coll_gather(world, which, &sent.first, &received, root);
    case COLL_ALLGATHER:
        return coll_allgather(world, which, &sent.first, &received);
    case COLL_ALLTOALL:
        return coll_alltoall(world, which, &sent, &received);
    case COLL_REDUCE:
        return coll_reduce(world, &sum, root);
    case COLL_ALLREDUCE:
        return coll_allreduce(world, &sum);
    case COLL_REDUCE_SCATTER_BLOCK:
        return coll_reduce_scatter(world, &sum, NULL);
    case COLL_SCAN:
        return coll_scan(world, which, &sum);
    default:
        return coll_barrier(world);
    }
}

const enum collective simulated_collectives[SIMULATED_COLLECTIVES] = {
    COLL_BARRIER, COLL_BCAST,     COLL_SCATTER,
    COLL_GATHER,  COLL_ALLGATHER, COLL_ALLTOALL,
    COLL_REDUCE,  COLL_ALLREDUCE, COLL_REDUCE_SCATTER_BLOCK,
    COLL_SCAN};

/* The result lies at the start of the memory. */
static void check_result(struct pending *pending)
{
    EXPECT(pending->request->error == MPI_SUCCESS);
    EXPECT(memcmp(pending->memory, pending->expected, pending->pattern) == 0);
}

/* Blocking, and often enough for the ranks of a node to move on to shared memory. */
static void barriers(struct actor *actor, int count)
{
    for (int i = 0; i < count; i++) {
        struct request *barrier = collective_begin(COLL_BARRIER, actor->world, 0, NULL, NULL, 0);
        wait_request(barrier);
        EXPECT(barrier->error == MPI_SUCCESS);
        request_free(barrier);
        coll_met(actor->world);
    }
}

void scene_collective(struct actor *actor, uint64_t seed, int number)
{
    struct comm *world = actor->world;
    enum collective which = simulated_collectives[draw(&seed, SIMULATED_COLLECTIVES)];
    int root = (int)draw(&seed, world->size);
    size_t count = draw(&seed, draw(&seed, 100) ? 12 : 80000 / world->size / world->size + 3);
    size_t inputs = count * collective_input_blocks(which, world->size);
    size_t outputs = count * collective_output_blocks(which, world->size);
    if (which == COLL_BARRIER || (number == 0 && self->sharing)) {
        barriers(actor, self->sharing ? 8 : 1);
        return;
    }

    uint32_t *out = allocate(outputs + inputs, sizeof *out), *in = out + outputs;
    uint32_t *expected = allocate(outputs, sizeof *expected);
    bool has_result = world->rank == root || (which != COLL_GATHER && which != COLL_REDUCE);
    for (size_t i = 0; i < inputs; i++)
        in[i] = value_of(world->rank, i);
    for (size_t i = 0; has_result && i < outputs; i++)
        expected[i] = result_of(which, world, root, count, i);
    struct pending pending = {.request = collective_begin(which, world, root, in, out, count),
                              .check = check_result,
                              .memory = (unsigned char *)out,
                              .expected = (unsigned char *)expected,
                              .size = (outputs + inputs) * sizeof *out,
                              .pattern = outputs * sizeof *out};
    actor_settle(actor, pending);
}
