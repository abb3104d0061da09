#ifndef MPI_P2P_BUFFERED_H
#define MPI_P2P_BUFFERED_H

#include "core/core.h"

/* Raises MPI_ERR_BUFFER, or sets `request` to a complete one. */
int buffered_send(struct endpoint to, struct buffer data, struct request **request);

/* Waits until every buffered message has left, and takes no more. */
void buffered_drain(void);

#endif
