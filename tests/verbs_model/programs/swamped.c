/* Rank 0 computes for longer than MINIMPI_TIMEOUT (2 s) while its receive buffers are all taken, so that the
 * greeting of the last rank's new connection cannot land. Nobody has failed. */
#include "check.h"
#include <unistd.h>

enum { FLOOD = 64 };

static void receive_from(int peer, int messages)
{
    for (int i = 0; i < messages; i++)
        MPI_Recv(NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void send_to(int peer, int messages)
{
    for (int i = 0; i < messages; i++)
        MPI_Send(NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD);
}

int main(void)
{
    test_begin();
    int late = size - 1;
    if (rank == 0) {
        for (int peer = 1; peer < late; peer++)
            send_to(peer, 1);
        MPI_Request request;
        usleep(800000);
        MPI_Isend(NULL, 0, MPI_INT, late, 0, MPI_COMM_WORLD, &request);
        usleep(2300000);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int peer = 1; peer < size; peer++)
            receive_from(peer, peer == late ? 1 : FLOOD);
    } else if (rank < late) {
        receive_from(0, 1);
        usleep(100000);
        send_to(0, FLOOD);
    } else {
        usleep(500000);
        send_to(0, 1);
        receive_from(0, 1);
    }
    return test_end();
}
