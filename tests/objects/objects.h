/* What the tests in this folder share. */
#ifndef OBJECTS_H
#define OBJECTS_H

#include "check.h"
#include <string.h>

#define CHECK_TEXT(found, wanted) CHECK(strcmp(found, wanted) == 0)
#define CHECK_INTS(found, wanted, count) CHECK(memcmp(found, wanted, (count) * sizeof(int)) == 0)

/* The value that `call` stores through `out`. */
static int out;
#define OUT(call) (CHECK_EQUAL(call, MPI_SUCCESS), out)

static inline void begin_returning_errors(void)
{
    test_begin();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

#endif
