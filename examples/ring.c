/* Passes a token round the ranks ten times. Each rank adds one to it. */
#include <mpi.h>
#include <stdio.h>

enum { LAPS = 10 };

int main(int argc, char **argv)
{
    int rank, size, token = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;

    for (int lap = 0; lap < LAPS; lap++) {
        if (rank == 0) {
            token++;
            MPI_Sendrecv_replace(&token, 1, MPI_INT, next, lap, previous, lap, MPI_COMM_WORLD,
                                 MPI_STATUS_IGNORE);
        } else {
            MPI_Recv(&token, 1, MPI_INT, previous, lap, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            token++;
            MPI_Send(&token, 1, MPI_INT, next, lap, MPI_COMM_WORLD);
        }
    }
    if (rank == 0)
        printf("after %d laps of %d ranks the token is %d\n", LAPS, size, token);
    MPI_Finalize();
    return 0;
}
