/* Flow control: small sends are buffered, and no number of pending sends blocks a later one. */
#include "check.h"

enum { BUFFERED_SIZE = 8192, PENDING = 2200 };

static int next, previous;

/* Would deadlock unless a blocking send of 8 KiB returns before its receive is posted. */
static void small_sends_are_buffered(void)
{
    static char out[BUFFERED_SIZE], in[BUFFERED_SIZE];
    for (int turn = 0; turn < 50; turn++) {
        pattern_fill(out, sizeof out, turn);
        for (int i = 0; i < 3; i++)
            MPI_Send(out, sizeof out, MPI_BYTE, next, i, MPI_COMM_WORLD);
        for (int i = 2; i >= 0; i--) {
            MPI_Recv(in, sizeof in, MPI_BYTE, previous, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_PATTERN(in, sizeof in, turn);
        }
    }
}

/* Enough to spend the allowance for unexpected messages, so that the last ones wait at the sender. */
static void last_is_received_first(void)
{
    static int numbers[PENDING + BUFFERED_SIZE / sizeof(int)], in[BUFFERED_SIZE / sizeof(int)];
    static MPI_Request sends[PENDING];
    const int count = sizeof in / sizeof *in;
    for (int i = 0; i < PENDING + count; i++)
        numbers[i] = i;
    /* One sender is enough, and keeps the test short on slow links. */
    for (int i = 0; rank == 0 && i < PENDING; i++)
        MPI_Isend(&numbers[i], i % 50 ? count : 0, MPI_INT, next, i, MPI_COMM_WORLD, &sends[i]);
    for (int i = PENDING - 1; previous == 0 && i >= 0; i--) {
        MPI_Recv(in, count, MPI_INT, previous, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(i % 50 == 0 || (in[0] == i && in[count - 1] == i + count - 1));
    }
    if (rank == 0)
        MPI_Waitall(PENDING, sends, MPI_STATUSES_IGNORE);
}

/* Everyone sends a burst of mixed sizes to everyone before anyone receives. */
static void all_at_once(void)
{
    enum { BURST = 20, LONGEST = 70000 };
    static char out[LONGEST], in[LONGEST];
    MPI_Request *sends = malloc(size * BURST * sizeof *sends);
    pattern_fill(out, sizeof out, rank);
    for (int i = 0; i < size * BURST; i++)
        MPI_Isend(out, LONGEST >> i / size, MPI_BYTE, i % size, 0, MPI_COMM_WORLD, &sends[i]);
    for (int i = 0; i < size * BURST; i++) {
        MPI_Recv(in, LONGEST >> i / size, MPI_BYTE, i % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_PATTERN(in, LONGEST >> i / size, i % size);
    }
    MPI_Waitall(size * BURST, sends, MPI_STATUSES_IGNORE);
    free(sends);
}

int main(void)
{
    test_begin();
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    small_sends_are_buffered();
    last_is_received_first();
    all_at_once();
    return test_end();
}
