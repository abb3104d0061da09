/* Prints what traffic between two ranks costs rank 0, as the model sees it. */
#include "observe.h"

enum { WINDOW = 64, LARGE = 1 << 20 };

static char *large;

static void pass(int sender, void *buffer, int length)
{
    if (rank == sender)
        MPI_Send(buffer, length, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(buffer, length, MPI_BYTE, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Each of these returns how many messages rank 0 sent. */

static int ping_pong(void)
{
    for (int i = 0; i < 2 * WINDOW; i++)
        pass(i % 2, &(double){0}, sizeof(double));
    return WINDOW;
}

static int large_send(void)
{
    pass(0, large, LARGE);
    return 1;
}

static int large_receive(void)
{
    pass(1, large, LARGE);
    return 0;
}

static int blocking_stream(void)
{
    for (int i = 0; i < 16 * WINDOW; i++)
        pass(0, &(double){0}, sizeof(double));
    return 16 * WINDOW;
}

static int windowed_stream(void)
{
    double values[WINDOW] = {0};
    MPI_Request requests[WINDOW];
    for (int round = 0; round < 16; round++) {
        for (int i = 0; i < WINDOW; i++)
            if (rank == 0)
                MPI_Isend(&values[i], 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &requests[i]);
            else
                MPI_Irecv(&values[i], 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[i]);
        MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    }
    return 16 * WINDOW;
}

/* The first round connects, registers and settles on a protocol. Registrations are counted from the
 * start, and requests over the next two rounds. */
static void measure(const char *name, int (*round)(void))
{
    uint64_t registered = observe().registrations;
    round();
    struct counts before = observe();
    int messages = round();
    messages += round();
    struct counts after = observe();
    if (rank == 0)
        printf("%s %d %ju %ju %ju\n", name, messages, after.requests - before.requests,
               after.signalled - before.signalled, after.registrations - registered);
}

int main(void)
{
    test_begin();
    CHECK_EQUAL(size, 2);
    measure("ping-pong", ping_pong);
    measure("blocking", blocking_stream);
    measure("windowed", windowed_stream);
    CHECK((large = calloc(LARGE, 1)));
    measure("malloc", large_send);
    free(large);
    MPI_Alloc_mem(LARGE, MPI_INFO_NULL, &large);
    measure("MPI_Alloc_mem", large_receive);
    MPI_Free_mem(large);
    MPI_Finalize();
    return 0;
}
