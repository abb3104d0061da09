/* One long message, sent only once its receive is known to be posted. */
#include "check.h"

int main(void)
{
    static char data[1 << 20];
    test_begin();
    if (rank == 0) {
        pattern_fill(data, sizeof data, 1);
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(data, sizeof data, MPI_BYTE, 1, 1, MPI_COMM_WORLD);
    } else {
        MPI_Request request;
        MPI_Irecv(data, sizeof data, MPI_BYTE, 0, 1, MPI_COMM_WORLD, &request);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_PATTERN(data, sizeof data, 1);
    }
    return test_end();
}
