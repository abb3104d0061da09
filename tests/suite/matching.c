/* Matching against a plain model: seeded messages and receives with wildcards, in queues shallow and deep. */
#include "check.h"

enum { MOST = 400, TAGS = 12, MARK_TAG = 1000, LONG_EVERY = 37, LONG_COUNT = 20000 };

static int message_tags[MOST], receive_tags[MOST], receive_sources[MOST], expected[MOST];
static int *buffers[MOST];

/* Draws receives until every message has one. With one sender, a receive takes the oldest message that fits
 * and is not yet taken, whichever side comes first. */
static void plan(uint64_t *seed, int count, int source)
{
    bool taken[MOST] = {false};
    for (int i = 0; i < count; i++)
        message_tags[i] = (int)random_below(seed, TAGS);
    for (int i = 0; i < count;) {
        receive_tags[i] = random_below(seed, 5) ? (int)random_below(seed, TAGS) : MPI_ANY_TAG;
        receive_sources[i] = random_below(seed, 3) ? source : MPI_ANY_SOURCE;
        int m = 0;
        while (m < count &&
               (taken[m] || (receive_tags[i] != MPI_ANY_TAG && receive_tags[i] != message_tags[m])))
            m++;
        if (m < count) {
            taken[m] = true;
            expected[i++] = m;
        }
    }
}

static int length_of(int message)
{
    return message % LONG_EVERY == 5 ? LONG_COUNT : 1;
}

static void post_receives(int first, int last, MPI_Request *requests)
{
    for (int i = first; i < last; i++) {
        buffers[i] = malloc(length_of(expected[i]) * sizeof(int));
        MPI_Irecv(buffers[i], length_of(expected[i]), MPI_INT, receive_sources[i], receive_tags[i],
                  MPI_COMM_WORLD, &requests[i]);
    }
}

/* `early` receives are posted before any message is sent, and the rest after all have arrived. */
static void round_of(uint64_t *seed, int count, int early, MPI_Comm marks)
{
    static int numbers[MOST + LONG_COUNT];
    static MPI_Request sends[MOST], receives[MOST];
    static MPI_Status statuses[MOST];
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int i = 0; i < MOST + LONG_COUNT; i++)
        numbers[i] = i;
    plan(seed, count, previous);

    post_receives(0, early, receives);
    MPI_Barrier(marks);
    for (int m = 0; m < count; m++)
        MPI_Isend(&numbers[m], length_of(m), MPI_INT, next, message_tags[m], MPI_COMM_WORLD, &sends[m]);
    MPI_Sendrecv(NULL, 0, MPI_INT, next, MARK_TAG, NULL, 0, MPI_INT, previous, MARK_TAG, marks,
                 MPI_STATUS_IGNORE);
    post_receives(early, count, receives);

    MPI_Waitall(count, receives, statuses);
    MPI_Waitall(count, sends, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++) {
        CHECK_EQUAL(buffers[i][0], expected[i]);
        CHECK_EQUAL(statuses[i].MPI_TAG, message_tags[expected[i]]);
        CHECK_EQUAL(statuses[i].MPI_SOURCE, previous);
        free(buffers[i]);
    }
}

/* Messages from all ranks at once keep each sender's order. */
static void many_senders(void)
{
    enum { EACH = 100 };
    if (rank > 0) {
        for (int i = 0; i < EACH; i++)
            MPI_Send(&i, 1, MPI_INT, 0, i % TAGS, MPI_COMM_WORLD);
        return;
    }
    int *seen = calloc(size, sizeof *seen);
    for (int i = 0; i < EACH * (size - 1); i++) {
        int value;
        MPI_Status status;
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        CHECK_EQUAL(value, seen[status.MPI_SOURCE]++);
    }
    free(seen);
}

int main(void)
{
    test_begin();
    MPI_Comm marks;
    MPI_Comm_dup(MPI_COMM_WORLD, &marks);
    uint64_t seed = 1;
    for (int count = 3; count <= MOST; count *= 5)
        for (int thirds = 0; thirds <= 3; thirds++)
            round_of(&seed, count, count * thirds / 3, marks);
    MPI_Barrier(marks);
    many_senders();
    MPI_Comm_free(&marks);
    return test_end();
}
