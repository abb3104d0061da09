/* Derived datatypes: two ranks exchange part of an array of doubles, as in a halo exchange. */
#include "bench.h"
#include "hop.h"

#include <stdlib.h>
#include <string.h>

struct exchange {
    MPI_Datatype type;
    size_t count;   /* doubles in the type */
    size_t *places; /* the index of each in the array, worked out without MPI */
    double *send, *receive;
    uint64_t round;
};

static double value_at(const struct exchange *e, int sender, size_t index)
{
    return (double)seed_of(e->round, sender, index);
}

static double exchange_loop(void *state, long iterations)
{
    struct exchange *e = state;
    int peer = 1 - bench.rank;
    double start = now();
    for (long i = 0; i < iterations; i++, e->round++) {
        for (size_t k = 0; bench.touching && k < e->count; k++)
            e->send[e->places[k]] = value_at(e, bench.rank, k);
        MPI_Sendrecv(e->send, 1, e->type, peer, 0, e->receive, 1, e->type, peer, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        for (size_t k = 0; bench.touching && k < e->count; k++)
            if (e->receive[e->places[k]] != value_at(e, peer, k))
                bench.wrong = true;
    }
    return now() - start;
}

static void check_gaps(struct exchange *e, size_t length)
{
    for (size_t k = 0; k < e->count; k++)
        e->receive[e->places[k]] = 0;
    for (size_t i = 0; i < length; i++)
        if (e->receive[i] != 0)
            bench.wrong = true;
}

/* Times the exchange within arrays of `length` doubles, then frees its type and places. */
static void run_exchange(struct exchange *e, size_t length)
{
    e->round = 1;
    e->send = message_buffer(SEND, length * sizeof(double));
    e->receive = message_buffer(RECEIVE, length * sizeof(double));
    if (bench.options.validate) {
        memset(e->send, 1, length * sizeof(double));
        memset(e->receive, 0, length * sizeof(double));
    }
    MPI_Type_commit(&e->type);
    struct timing timing = measure(exchange_loop, e, e->count * sizeof(double));
    if (bench.options.validate)
        check_gaps(e, length);
    MPI_Type_free(&e->type);
    free(e->places);
    table_column("Size", (double)(e->count * sizeof(double)), 0);
    table_column("Exchange (us)", timing.most, 2);
}

static void settle_stride(void)
{
    struct options *options = &bench.options;
    if (!options->stride)
        options->stride = 8 * options->block;
    if (options->stride < options->block)
        refuse("--stride %ld is less than --block %ld, so blocks would overlap.", options->stride,
               options->block);
}

static void run_strided(size_t size)
{
    size_t block = bench.options.block, stride = bench.options.stride;
    size_t blocks = size / sizeof(double) / block;
    if (blocks == 0)
        return;
    struct exchange e = {.count = blocks * block, .places = allocate(blocks * block, sizeof *e.places)};
    for (size_t k = 0; k < e.count; k++)
        e.places[k] = k / block * stride + k % block;
    MPI_Type_vector((int)blocks, (int)block, (int)stride, MPI_DOUBLE, &e.type);
    run_exchange(&e, blocks * stride);
}

/* The first inner face of a cube that has one layer of ghost cells. */
static void run_subarray(size_t size)
{
    size_t edge = 0;
    while ((edge + 1) * (edge + 1) * sizeof(double) <= size)
        edge++;
    if (edge == 0)
        return;
    size_t outer = edge + 2;
    int sizes[] = {(int)outer, (int)outer, (int)outer}, starts[] = {1, 1, 1};
    int parts[] = {(int)edge, (int)edge, (int)edge};
    parts[2 - bench.options.face] = 1;

    struct exchange e = {.places = allocate(edge * edge, sizeof *e.places)};
    for (int z = 1; z <= parts[0]; z++)
        for (int y = 1; y <= parts[1]; y++)
            for (int x = 1; x <= parts[2]; x++)
                e.places[e.count++] = (z * outer + y) * outer + x;
    MPI_Type_create_subarray(3, sizes, parts, starts, MPI_ORDER_C, MPI_DOUBLE, &e.type);
    run_exchange(&e, outer * outer * outer);
}

#define EXCHANGE_DEFAULTS                                                                                    \
    .ranks = TWO_RANKS, .min_size = 8, .iterations = 1000, .warmup = 100, .large_iterations = 100,           \
    .large_warmup = 10

const struct benchmark strided_benchmark = {
    .name = "strided",
    .summary = "Time to exchange a vector of doubles",
    .accepts = " fresh alloc-mem block stride ",
    .max_size = 1 << 20,
    .prepare = settle_stride,
    .run = run_strided,
    EXCHANGE_DEFAULTS,
};

const struct benchmark subarray_benchmark = {
    .name = "subarray",
    .summary = "Time to exchange a face of a cube of doubles",
    .accepts = " fresh alloc-mem face ",
    .max_size = 128 << 10,
    .run = run_subarray,
    EXCHANGE_DEFAULTS,
};
