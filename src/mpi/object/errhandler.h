/* Error handlers. They are counted through their handles; predefined ones need no count. */
#ifndef MPI_OBJECT_ERRHANDLER_H
#define MPI_OBJECT_ERRHANDLER_H

#include <mpi.h>

/* Returns its argument. */
MPI_Errhandler errhandler_hold(MPI_Errhandler handle);
void errhandler_release(MPI_Errhandler handle);

#endif
