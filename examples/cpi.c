/* Estimates pi by integrating 4 / (1 + x^2) from 0 to 1 with the midpoint rule.
 *
 *     mpiexec -n 4 ./cpi [INTERVALS] */
#include <errno.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* 0 if the argument is not a positive whole number. */
static long long intervals_from(int argc, char **argv)
{
    if (argc < 2)
        return 10000;
    char *end;
    errno = 0;
    long long intervals = strtoll(argv[1], &end, 10);
    return argc > 2 || errno || *end || intervals < 0 ? 0 : intervals;
}

int main(int argc, char **argv)
{
    int rank, size, length;
    char host[MPI_MAX_PROCESSOR_NAME];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    long long intervals = rank == 0 ? intervals_from(argc, argv) : 0;
    MPI_Bcast(&intervals, 1, MPI_LONG_LONG, 0, MPI_COMM_WORLD);
    if (intervals == 0) {
        if (rank == 0)
            fprintf(stderr, "usage: %s [INTERVALS], where INTERVALS is a positive whole number\n", argv[0]);
        MPI_Finalize();
        return 2;
    }
    MPI_Get_processor_name(host, &length);
    printf("rank %d of %d is on %s\n", rank, size, host);
    fflush(stdout);

    double began = MPI_Wtime(), width = 1.0 / (double)intervals, part = 0, pi;
    for (long long i = rank; i < intervals; i += size) {
        double x = ((double)i + 0.5) * width;
        part += 4 / (1 + x * x);
    }
    part *= width;
    MPI_Reduce(&part, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("pi is approximately %.16f, error %.16f, in %.6f s\n", pi, fabs(pi - 3.14159265358979323846),
               MPI_Wtime() - began);
    MPI_Finalize();
    return 0;
}
