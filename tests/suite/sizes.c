/* Every byte of messages whose sizes lie around every threshold, expected and unexpected, in every mode. */
#include "check.h"
#include <string.h>

enum { GUARD = 64, GUARD_BYTE = 0xa5, LARGEST = (1 << 21) + 1 };
enum mode { STANDARD, SYNCHRONOUS, BUFFERED, READY, MODES };

static unsigned char *outgoing, *incoming;

static MPI_Request start_send(enum mode mode, const void *data, int length, int to, int tag)
{
    int (*const calls[MODES])(const void *, int, MPI_Datatype, int, int, MPI_Comm,
                              MPI_Request *) = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    MPI_Request request;
    calls[mode](data, length, MPI_BYTE, to, tag, MPI_COMM_WORLD, &request);
    return request;
}

/* Every rank sends to the next. The offsets make buffers unaligned in a different way each time. */
static void pass_on(int length, int turn)
{
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    bool expected = turn % 2;
    enum mode mode = turn / 2 % (expected ? MODES : READY);
    unsigned char *out = outgoing + turn % 13, *in = incoming + GUARD + turn % 7;
    pattern_fill(out, length, turn + rank);
    memset(in - GUARD, GUARD_BYTE, length + 2 * GUARD);

    MPI_Request send, receive;
    if (expected) {
        MPI_Irecv(in, length + 1, MPI_BYTE, previous, turn, MPI_COMM_WORLD, &receive);
        MPI_Sendrecv(NULL, 0, MPI_BYTE, previous, 0, NULL, 0, MPI_BYTE, next, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        send = start_send(mode, out, length, next, turn);
    } else {
        send = start_send(mode, out, length, next, turn);
        MPI_Probe(previous, turn, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(in, length, MPI_BYTE, previous, turn, MPI_COMM_WORLD, &receive);
    }
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    memset(out, 0, length); /* a send that completed too early now shows */

    MPI_Status status;
    int count;
    MPI_Wait(&receive, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK_EQUAL(count, length);
    CHECK_EQUAL(status.MPI_SOURCE, previous);
    CHECK_EQUAL(status.MPI_TAG, turn);
    CHECK_PATTERN(in, length, turn + previous);
    for (int i = 0; i < GUARD; i++)
        CHECK(in[-1 - i] == GUARD_BYTE && in[length + i] == GUARD_BYTE);
}

int main(void)
{
    test_begin();
    outgoing = malloc(LARGEST + GUARD);
    incoming = malloc(LARGEST + 3 * GUARD);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);

    int turn = 1;
    for (int length = 0; length <= 130; length++, turn += 2) {
        pass_on(length, turn);
        pass_on(length, turn + 1);
    }
    /* Thresholds are powers of two, give or take a header. */
    for (int power = 256; power <= 64 * 1024; power *= 2)
        for (int header = -64; header <= 64; header += 8)
            for (int length = power + header; length <= power + header + 1; length++)
                pass_on(length, turn++);
    for (int power = 128 * 1024; power < LARGEST; power *= 2)
        for (int length = power - 1; length <= power + 1; length++)
            pass_on(length, turn++);

    free(outgoing);
    free(incoming);
    return test_end();
}
