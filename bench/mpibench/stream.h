/* A window of messages in one direction between two ranks, moved by whichever kind of call was asked for.
 * The steps are inline, so that the harness adds next to nothing to a short message's time. */
#pragma once

#include "bench.h"

struct stream {
    enum side side;
    enum calls calls;
    int peer, tag, size, window;
    char *buffer;
    size_t spacing; /* from one message's buffer to the next */
    MPI_Request *requests;
    uint64_t round;
};

/* Takes a stream with all but `requests` and `round` filled in. */
void stream_open(struct stream *stream);
void stream_close(struct stream *stream);

/* Both directions of a ping-pong with the other of two ranks. */
struct rally {
    struct stream out, in;
};

void rally_open(struct rally *rally, int tag, size_t size, char *send, char *receive);
void rally_close(struct rally *rally);
loop_function rally_loop;

static inline void stream_send(struct stream *s, const char *data, MPI_Request *request)
{
    if (s->calls == BLOCKING)
        MPI_Send(data, s->size, MPI_CHAR, s->peer, s->tag, MPI_COMM_WORLD);
    else if (s->calls == NONBLOCKING)
        MPI_Isend(data, s->size, MPI_CHAR, s->peer, s->tag, MPI_COMM_WORLD, request);
    else if (s->window == 1)
        MPI_Ssend(data, s->size, MPI_CHAR, s->peer, s->tag, MPI_COMM_WORLD);
    else
        MPI_Issend(data, s->size, MPI_CHAR, s->peer, s->tag, MPI_COMM_WORLD, request);
}

static inline void stream_receive(struct stream *s, char *data, MPI_Request *request)
{
    if (s->calls == BLOCKING || (s->calls == SYNCHRONOUS && s->window == 1))
        MPI_Recv(data, s->size, MPI_CHAR, s->peer, s->tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Irecv(data, s->size, MPI_CHAR, s->peer, s->tag, MPI_COMM_WORLD, request);
}

static inline void stream_start(struct stream *s)
{
    for (int i = 0; i < s->window; i++) {
        char *data = s->buffer + i * s->spacing;
        if (bench.touching && s->side == SEND)
            write_pattern(data, s->size, seed_of(s->round, bench.rank, s->tag + i));
        if (s->calls == PERSISTENT)
            MPI_Start(&s->requests[i]);
        else if (s->side == SEND)
            stream_send(s, data, &s->requests[i]);
        else
            stream_receive(s, data, &s->requests[i]);
    }
}

static inline void stream_finish(struct stream *s)
{
    if (s->window > 1 && s->calls != BLOCKING)
        MPI_Waitall(s->window, s->requests, MPI_STATUSES_IGNORE);
    else if (s->calls == NONBLOCKING || s->calls == PERSISTENT)
        MPI_Wait(s->requests, MPI_STATUS_IGNORE);
    for (int i = 0; bench.touching && s->side == RECEIVE && i < s->window; i++)
        check_pattern(s->buffer + i * s->spacing, s->size, seed_of(s->round, s->peer, s->tag + i));
    s->round++;
}
