/* Rank 0 has memory for one ring. Ranks 1 and 2 take turns at being busy, and the ring must follow them. */
#include "observe.h"

enum { STREAK = 16, BUSY = 8 * STREAK };

/* Returns how many of the guest's messages were writes. */
static int rally(int guest, int turns)
{
    uint64_t before = observe().writes;
    for (int i = 0; i < turns && (rank == 0 || rank == guest); i++) {
        int value = i, peer = rank ? 0 : guest;
        if (rank == 0)
            MPI_Send(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
        MPI_Recv(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, i);
        if (rank == guest)
            MPI_Send(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
    }
    return (int)(observe().writes - before);
}

int main(void)
{
    test_begin();
    CHECK_EQUAL(size, 3);
    for (int turn = 0; turn < 4; turn++) {
        int guest = 1 + turn % 2, at_first = rally(guest, STREAK / 2), at_last = 0;
        /* The other guest has to run before it can leave the ring, however long that takes. */
        while ((rank == 0 || rank == guest) && at_last < BUSY) {
            at_last = rally(guest, BUSY);
            if (rank == guest)
                MPI_Send(&at_last, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
            else
                MPI_Recv(&at_last, 1, MPI_INT, guest, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        CHECK(rank != guest || at_first == 0);
    }
    return test_end();
}
