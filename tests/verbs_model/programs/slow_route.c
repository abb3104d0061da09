/* Rank 0's service thread is held up in each call that looks for a route, as on RoCE when a neighbour does
 * not answer. Each time, the rank's own thread must get through a send to a new peer. */
#include "observe.h"
#include <stdatomic.h>
#include <unistd.h>

static atomic_int held, released;

static void hold(void)
{
    for (int turn = ++held; released < turn;)
        usleep(1000);
}

int main(void)
{
    test_begin();
    if (rank > 0) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        return test_end();
    }
    struct hooks *hooks = model_symbol("verbs_model_hooks");
    MPI_Request requests[3];
    CHECK_EQUAL(size, 4);
    hooks->creating_ah = hold;
    for (int peer = 1; peer < size; peer++) {
        while (held < peer - 1)
            usleep(1000);
        MPI_Isend(NULL, 0, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[peer - 1]);
        if (peer > 1) {
            hooks->creating_ah = NULL;
            hooks->routing_qp = peer == 2 ? hold : NULL;
            released++;
        }
    }
    MPI_Waitall(size - 1, requests, MPI_STATUSES_IGNORE);
    return test_end();
}
