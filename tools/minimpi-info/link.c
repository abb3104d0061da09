/* A short ping-pong over one link. It shows a link that is broken or far too slow, and is no benchmark. */
#include "info.h"

#include "mpi.h"
#include "util/clock.h"
#include "util/memory.h"
#include <string.h>

#define SMALL 8
#define LARGE MIB
#define TRIAL_TIME (40 * MILLISECOND)

enum { PING_TAG = 2, STOP_TAG };

static void echo(int peer, char *buffer)
{
    for (;;) {
        MPI_Status status;
        int size;
        MPI_Recv(buffer, LARGE, MPI_BYTE, peer, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        if (status.MPI_TAG == STOP_TAG)
            return;
        MPI_Get_count(&status, MPI_BYTE, &size);
        MPI_Send(buffer, size, MPI_BYTE, peer, PING_TAG, MPI_COMM_WORLD);
    }
}

/* Half the fastest round trip, in microseconds, which leaves out connecting and other people's load. */
static double one_way_time(int peer, const char *sent, char *returned, int size)
{
    int64_t best = NEVER, until = clock_now() + TRIAL_TIME;
    for (int trips = 0; trips < 3 || clock_now() < until; trips++) {
        int64_t start = clock_now();
        MPI_Send(sent, size, MPI_BYTE, peer, PING_TAG, MPI_COMM_WORLD);
        MPI_Recv(returned, size, MPI_BYTE, peer, PING_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        int64_t taken = clock_now() - start;
        best = MIN(best, taken);
    }
    return (double)MAX(best, 1) / 2 / MICROSECOND;
}

struct figures try_link(int peer, bool leads)
{
    struct figures figures = {0};
    char *sent = allocate(LARGE, 1), *returned = allocate(LARGE, 1);
    if (leads) {
        for (size_t i = 0; i < LARGE; i++)
            sent[i] = (char)(1 + i % 251);
        figures.microseconds = one_way_time(peer, sent, returned, SMALL);
        figures.megabytes_per_second = LARGE / one_way_time(peer, sent, returned, LARGE);
        figures.intact = memcmp(sent, returned, LARGE) == 0;
        MPI_Send(NULL, 0, MPI_BYTE, peer, STOP_TAG, MPI_COMM_WORLD);
    } else {
        echo(peer, returned);
    }
    free(sent);
    free(returned);
    return figures;
}
