/* A short job with every kind of traffic: a connection, enough small messages for a ring, and large ones. */
#include "check.h"

#define LARGE (300 << 10)

static void bounce(char *buffer, int length, unsigned seed)
{
    for (int from = 0; from < 2; from++)
        if (rank == from) {
            pattern_fill(buffer, length, seed + from);
            MPI_Send(buffer, length, MPI_BYTE, 1 - from, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(buffer, length, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_PATTERN(buffer, length, seed + from);
        }
}

int main(void)
{
    static char buffer[LARGE];
    test_begin();
    CHECK_EQUAL(size, 2);
    for (unsigned i = 0; i < 20; i++)
        bounce(buffer, i % 10 == 9 ? LARGE : 8, 2 * i);
    return test_end();
}
