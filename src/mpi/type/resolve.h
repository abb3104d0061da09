/* From the datatype and operator arguments of a call to what the layers below take. `comm` is for errors. */
#ifndef MPI_TYPE_RESOLVE_H
#define MPI_TYPE_RESOLVE_H

#include "mpi/call.h"
#include "type/buffer.h"
#include "type/operator.h"

int resolve_type(struct comm *comm, MPI_Datatype handle, struct datatype **type);

/* Checks that the type is committed, the count is neither negative nor too large, and the address can be
 * right. Inline and a few instructions for a predefined type. */
int resolve_buffer(struct comm *comm, const void *base, MPI_Count count, MPI_Datatype handle,
                   struct buffer *buffer);

/* Checks that the operator is defined on the type. */
int resolve_reduction(struct comm *comm, MPI_Op op, MPI_Datatype type, struct reduction *reduction);

/* Refuses a type with a long double if comm->peers[rank], or with MPI_ANY_SOURCE any rank of `comm`, has
 * another format for it. Only needed if core_job()->mixed_arch. */
int check_long_double(struct comm *comm, MPI_Datatype handle, int rank);

#endif
