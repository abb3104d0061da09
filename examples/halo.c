/* Heat spreads from the hot top edge of a square plate. Each rank has a band of rows, and swaps its outermost
 * ones with its neighbours before every Jacobi step. The result does not depend on the number of ranks. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { SIDE = 256, STEPS = 200 };

/* Rows 0 and `rows + 1` are the halo; columns 0 and SIDE + 1 are the cold edges. */
typedef double row[SIDE + 2];
static row plates[2][SIDE + 2];

static void exchange_halo(row *plate, int rows, int above, int below)
{
    MPI_Request requests[4];
    MPI_Irecv(plate[0], SIDE + 2, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(plate[rows + 1], SIDE + 2, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(plate[1], SIDE + 2, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(plate[rows], SIDE + 2, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

/* Returns the largest change. */
static double relax(row *next, row *plate, int rows)
{
    double change = 0;
    for (int y = 1; y <= rows; y++) {
        for (int x = 1; x <= SIDE; x++) {
            next[y][x] = (plate[y - 1][x] + plate[y + 1][x] + plate[y][x - 1] + plate[y][x + 1]) / 4;
            if (fabs(next[y][x] - plate[y][x]) > change)
                change = fabs(next[y][x] - plate[y][x]);
        }
    }
    return change;
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int bands = size < SIDE ? size : SIDE; /* ranks beyond these have no rows */
    int rows = rank < bands ? SIDE * (rank + 1) / bands - SIDE * rank / bands : 0;
    int above = rows && rank > 0 ? rank - 1 : MPI_PROC_NULL,
        below = rank + 1 < bands ? rank + 1 : MPI_PROC_NULL;
    for (int x = 1; rank == 0 && x <= SIDE; x++)
        plates[0][0][x] = plates[1][0][x] = 100;

    double change = 0;
    for (int step = 0; step < STEPS; step++) {
        exchange_halo(plates[step % 2], rows, above, below);
        change = relax(plates[(step + 1) % 2], plates[step % 2], rows);
    }
    MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0)
        printf("after %d steps the largest change is %.12f\n", STEPS, change);
    MPI_Finalize();
    return 0;
}
