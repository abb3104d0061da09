/* A short way through start-up, each kind of transfer, a sleep and shut-down, on two ranks. It allocates
 * nothing itself, and calls getpgid() to mark where minimpi's system calls begin and end. */
#include "check.h"
#include <unistd.h>

enum { LONG = 300000 };

static char out[LONG], in[LONG];

static void exchange(char *from, char *to, int length, MPI_Comm comm)
{
    MPI_Request request;
    pattern_fill(from, length, length + rank);
    MPI_Isend(from, length, MPI_BYTE, 1 - rank, 0, comm, &request);
    MPI_Probe(1 - rank, 0, comm, MPI_STATUS_IGNORE);
    MPI_Recv(to, length, MPI_BYTE, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_PATTERN(to, length, length + 1 - rank);
}

int main(void)
{
    MPI_Comm comm;
    MPI_Datatype column;
    char *shared;
    getpgid(0);
    test_begin();
    MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &comm);
    for (int length = 3; length <= LONG; length *= 10)
        exchange(out, in, length, comm);
    MPI_Alloc_mem(LONG, MPI_INFO_NULL, &shared);
    exchange(shared, in, LONG, comm);
    MPI_Free_mem(shared);

    MPI_Type_vector(1000, 1, 3, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Bcast(out, 1, column, 0, comm);
    MPI_Type_free(&column);
    for (int turn = 0, sum; turn < 10; turn++) {
        MPI_Allreduce(&turn, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK_EQUAL(sum, 2 * turn);
    }
    MPI_Comm_free(&comm);
    MPI_Finalize();
    getpgid(0);
    return 0;
}
