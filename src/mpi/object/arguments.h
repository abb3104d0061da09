/* Checks of the plain arguments that the calls in this folder share. */
#ifndef MPI_OBJECT_ARGUMENTS_H
#define MPI_OBJECT_ARGUMENTS_H

#include "mpi/call.h"

static inline int check_not_negative(struct comm *comm, int error_class, int value, const char *name)
{
    if (value >= 0)
        return MPI_SUCCESS;
    return raise_error(comm, error_class, "argument %s has the negative value %d.\nPass 0 or more.", name,
                       value);
}

/* An empty array may be NULL. */
static inline int check_array(struct comm *comm, int length, const char *length_name, const void *array,
                              const char *name)
{
    TRY(check_not_negative(comm, MPI_ERR_ARG, length, length_name));
    return length == 0 ? MPI_SUCCESS : check_pointer(comm, array, name);
}

static inline int check_rank_below(struct comm *comm, int rank, int size, const char *name)
{
    if (rank >= 0 && rank < size)
        return MPI_SUCCESS;
    return raise_error(
        comm, MPI_ERR_RANK,
        "argument %s names rank %d in a group of %d.\nRanks count from 0 and stay below the size.", name,
        rank, size);
}

#endif
