/* Decides how often a loop runs, and times it. */
#include "bench.h"
#include "hop.h"

enum { VALIDATED_ITERATIONS = 3, MAX_GROWTH = 8 };

/* The slowest rank's time for the whole loop, untimed parts included. */
static double wall_time(loop_function *loop, void *state, long iterations)
{
    double start = now(), slowest;
    loop(state, iterations);
    double elapsed = now() - start;
    MPI_Allreduce(&elapsed, &slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return slowest;
}

/* The number of iterations that take `seconds`. Finding it is also the warm-up. */
static long calibrate(loop_function *loop, void *state, double seconds)
{
    /* The first iteration may connect, map and fault, so it says little about the others. */
    if (wall_time(loop, state, 1) > 4 * seconds)
        return 1;
    for (long iterations = 1;;) {
        double growth = seconds / wall_time(loop, state, iterations);
        if (growth < 4)
            return (long)((double)iterations * growth) + 1;
        iterations *= growth < 2 * MAX_GROWTH ? (long)growth / 2 : MAX_GROWTH;
    }
}

static long warm_up(loop_function *loop, void *state, size_t size)
{
    const struct options *options = &bench.options;
    const struct benchmark *defaults = bench.benchmark;
    if (options->microseconds)
        return calibrate(loop, state, 1e-6 * (double)options->microseconds);
    bool large = size > LARGE_SIZE;
    loop(state, options->warmup >= 0 ? options->warmup : large ? defaults->large_warmup : defaults->warmup);
    if (options->iterations >= 0)
        return options->iterations;
    return large ? defaults->large_iterations : defaults->iterations;
}

struct timing measure(loop_function *loop, void *state, size_t size)
{
    bench.touching = bench.options.fresh;
    MPI_Barrier(MPI_COMM_WORLD);
    long iterations = warm_up(loop, state, size);

    placement_before();
    MPI_Barrier(MPI_COMM_WORLD);
    double mine = 1e6 * loop(state, iterations) / (double)iterations;
    double extremes[] = {mine, -mine}, most[2], sum;
    MPI_Allreduce(extremes, most, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    MPI_Allreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    placement_after();

    if (bench.options.validate) {
        bench.touching = true;
        loop(state, VALIDATED_ITERATIONS);
    }
    return (struct timing){sum / bench.ranks, -most[1], most[0], iterations};
}
