/* Messages between MPI_Alloc_mem memory and ordinary memory, as blocks are freed and their places used again.
 */
#include "check.h"

static char *obtain(bool from_mpi, int length)
{
    char *memory = NULL;
    if (from_mpi)
        MPI_Alloc_mem(length, MPI_INFO_NULL, &memory);
    else
        memory = malloc(length);
    CHECK(memory);
    return memory;
}

static void give_up(bool from_mpi, char *memory)
{
    if (from_mpi)
        MPI_Free_mem(memory);
    else
        free(memory);
}

int main(void)
{
    enum { KEPT = 40000 };
    test_begin();
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    char *kept = obtain(true, KEPT);
    pattern_fill(kept, KEPT, 99);

    uint64_t seed = 7;
    for (int turn = 0; turn < 24; turn++) {
        int length = 1 + (int)random_below(&seed, turn % 8 == 7 ? 1500000 : 100000), skip = turn % 5;
        bool out_from_mpi = turn % 3 != 0, in_from_mpi = turn % 3 != 1;
        char *out = obtain(out_from_mpi, length + skip), *in = obtain(in_from_mpi, length);
        pattern_fill(out + skip, length, turn + rank);
        MPI_Sendrecv(out + skip, length, MPI_BYTE, next, 0, in, length, MPI_BYTE, previous, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        give_up(out_from_mpi, out);
        CHECK_PATTERN(in, length, turn + previous);
        give_up(in_from_mpi, in);
    }
    CHECK_PATTERN(kept, KEPT, 99);
    MPI_Free_mem(kept);
    return test_end();
}
