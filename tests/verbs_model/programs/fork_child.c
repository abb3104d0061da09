/* A child can use the heap around memory from MPI_Alloc_mem that has carried a message. */
#include "check.h"
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LENGTH = 300000 };

int main(void)
{
    char *buffer;
    int status;
    mallopt(M_MMAP_THRESHOLD, 4 * LENGTH);
    test_begin();
    MPI_Alloc_mem(LENGTH, MPI_INFO_NULL, &buffer);
    if (rank == 0)
        MPI_Send(buffer, LENGTH, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(buffer, LENGTH, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    if (fork() == 0)
        _exit(malloc_usable_size(buffer) < LENGTH); /* reads the headers on both sides */
    CHECK(wait(&status) > 0);
    CHECK_EQUAL(status, 0);
    MPI_Free_mem(buffer);
    return test_end();
}
