#include "stream.h"

#include <stdlib.h>

void stream_open(struct stream *s)
{
    s->round = s->size; /* what an earlier size left in the buffer must not pass for this one's data */
    s->requests = allocate(s->window, sizeof *s->requests);
    for (int i = 0; s->calls == PERSISTENT && i < s->window; i++) {
        char *data = s->buffer + i * s->spacing;
        if (s->side == SEND)
            MPI_Send_init(data, s->size, MPI_CHAR, s->peer, s->tag, MPI_COMM_WORLD, &s->requests[i]);
        else
            MPI_Recv_init(data, s->size, MPI_CHAR, s->peer, s->tag, MPI_COMM_WORLD, &s->requests[i]);
    }
}

void stream_close(struct stream *s)
{
    for (int i = 0; s->calls == PERSISTENT && i < s->window; i++)
        MPI_Request_free(&s->requests[i]);
    free(s->requests);
}
