/* Rank 0 only receives from rank 1, whose next message is always there already. What rank 2 has under way
 * with rank 0 must end all the same, and only then does rank 1 stop: busy_receiver CASE. */
#include "../check.h"
#include <string.h>
#include <unistd.h>

enum { RECEIVER, STREAMER, THIRD };
enum { MOST_MESSAGES = 100000, LONG_INTS = 1 << 20, FLOOD = 1000 };

static int piece[1024], data[2 * LONG_INTS];

/* Ends with a message whose first value is true. */
static void stream(void)
{
    for (int count = 0; !piece[0]; count++) {
        CHECK(count < MOST_MESSAGES);
        if (rank == STREAMER) {
            MPI_Iprobe(THIRD, 0, MPI_COMM_WORLD, &piece[0], MPI_STATUS_IGNORE);
            MPI_Send(piece, 1024, MPI_INT, RECEIVER, 0, MPI_COMM_WORLD);
        } else {
            usleep(200);
            MPI_Recv(piece, 1024, MPI_INT, STREAMER, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    if (rank == STREAMER)
        MPI_Recv(NULL, 0, MPI_INT, THIRD, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Rank 2 begins once the stream is going. */
static void meanwhile(void (*begin_operation)(MPI_Request *))
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == THIRD)
        usleep(50000);
    begin_operation(&request);
    if (rank != THIRD)
        stream();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank == THIRD)
        MPI_Send(NULL, 0, MPI_INT, STREAMER, 0, MPI_COMM_WORLD);
}

/* It goes in more packets than the channel has room for. */
static void strided_send(MPI_Request *request)
{
    MPI_Datatype every_other;
    MPI_Type_vector(LONG_INTS, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    if (rank == RECEIVER)
        MPI_Isend(data, 1, every_other, THIRD, 0, MPI_COMM_WORLD, request);
    else if (rank == THIRD)
        MPI_Irecv(data, LONG_INTS, MPI_INT, RECEIVER, 0, MPI_COMM_WORLD, request);
    MPI_Type_free(&every_other);
}

static void collective(MPI_Request *request)
{
    MPI_Iallreduce(MPI_IN_PLACE, data, LONG_INTS, MPI_INT, MPI_SUM, MPI_COMM_WORLD, request);
}

/* Within the allowance, so they complete without their receives; but more than a ring holds. */
static void short_sends(MPI_Request *request)
{
    *request = MPI_REQUEST_NULL;
    for (int i = 0; rank == THIRD && i < FLOOD; i++)
        MPI_Send(&i, 1, MPI_INT, RECEIVER, 0, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    const char *name = argv[argc - 1];
    test_begin();
    CHECK_EQUAL(size, 3);
    bool floods = strcmp(name, "short_sends") == 0;
    meanwhile(floods ? short_sends : strcmp(name, "collective") == 0 ? collective : strided_send);
    for (int i = 0, value; floods && rank == RECEIVER && i < FLOOD; i++) {
        MPI_Recv(&value, 1, MPI_INT, THIRD, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, i);
    }
    return test_end();
}
