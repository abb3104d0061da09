#include "check.h"

int main(void)
{
    int *appnum, found;
    test_begin();
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &found);
    printf("rank %d is of program %d\n", rank, found ? *appnum : -1);
    return test_end();
}
