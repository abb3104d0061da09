/* Error classes and codes, predefined and added by the program. */
#ifndef MPI_OBJECT_ERROR_CLASS_H
#define MPI_OBJECT_ERROR_CLASS_H

#include "util/base.h"

/* The value of the attribute MPI_LASTUSEDCODE. */
extern int last_error_class;

bool error_code_known(int code);

/* "MPI_ERR_RANK" for a predefined class; for another code, the program's string or words to stand for it. */
const char *error_name(int code);

/* Keeps a message for MPI_Error_string to give this thread in place of the class's general one. */
void error_remember(int code, const char *message);

#endif
