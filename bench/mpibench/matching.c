/* Matching: rank 0 sends `depth` 8-byte messages with distinct tags, and rank 1 receives them in tag order.
 * Either all receives are posted before the first send, or all messages arrive before the first receive. */
#include "bench.h"
#include "hop.h"

#include <stdlib.h>

enum { SIGNAL_TAG = 32767 }; /* the largest tag that every library must allow */

struct queues {
    int depth;
    int *tags; /* in the order of sending */
    uint64_t *values, round;
    MPI_Request *requests;
};

static void signal_from(int rank)
{
    if (bench.rank == rank)
        MPI_Send(NULL, 0, MPI_CHAR, 1 - rank, SIGNAL_TAG, MPI_COMM_WORLD);
    else
        MPI_Recv(NULL, 0, MPI_CHAR, rank, SIGNAL_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void send_all(struct queues *q)
{
    if (bench.options.queue == POSTED)
        signal_from(1);
    for (int i = 0; i < q->depth; i++) {
        q->values[i] = seed_of(q->round, 0, q->tags[i]);
        MPI_Isend(&q->values[i], 1, MPI_UINT64_T, 1, q->tags[i], MPI_COMM_WORLD, &q->requests[i]);
    }
    if (bench.options.queue == UNEXPECTED)
        signal_from(0);
    MPI_Waitall(q->depth, q->requests, MPI_STATUSES_IGNORE);
}

static void receive_all(struct queues *q)
{
    enum wildcard wildcard = bench.options.wildcard;
    bool posted = bench.options.queue == POSTED;
    if (!posted)
        signal_from(0);
    for (int i = 0; i < q->depth; i++) {
        int source = wildcard == ANY_SOURCE || (wildcard == MIXED_WILDCARDS && i % 2) ? MPI_ANY_SOURCE : 0;
        int tag = wildcard == ANY_TAG ? MPI_ANY_TAG : i;
        if (posted)
            MPI_Irecv(&q->values[i], 1, MPI_UINT64_T, source, tag, MPI_COMM_WORLD, &q->requests[i]);
        else
            MPI_Recv(&q->values[i], 1, MPI_UINT64_T, source, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (posted) {
        signal_from(1);
        MPI_Waitall(q->depth, q->requests, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; bench.touching && i < q->depth; i++)
        if (q->values[i] != seed_of(q->round, 0, wildcard == ANY_TAG ? q->tags[i] : i))
            bench.wrong = true;
}

static double matching_loop(void *state, long iterations)
{
    struct queues *q = state;
    double start = now();
    for (long i = 0; i < iterations; i++, q->round++) {
        (bench.rank == 0 ? send_all : receive_all)(q);
        /* Keeps the sender from running ahead, which would deepen the queue. */
        if (bench.options.queue == UNEXPECTED)
            signal_from(1);
    }
    return now() - start;
}

static void order_tags(int *tags, int depth)
{
    for (int i = 0; i < depth; i++)
        tags[i] = bench.options.order == REVERSED ? depth - 1 - i : i;
    unsigned short same_on_both_ranks[3] = {1, 2, 3};
    for (int i = depth - 1; bench.options.order == SHUFFLED && i > 0; i--) {
        int other = (int)(nrand48(same_on_both_ranks) % (i + 1)), tag = tags[i];
        tags[i] = tags[other];
        tags[other] = tag;
    }
}

static void check_depths(void)
{
    for (int i = 0; i < bench.options.size_count; i++)
        if (bench.options.sizes[i] < 1 || bench.options.sizes[i] > SIGNAL_TAG)
            refuse("a queue's depth must be from 1 to %d, not %ld.", SIGNAL_TAG, bench.options.sizes[i]);
}

static void run_matching(size_t depth)
{
    struct queues q = {
        .depth = (int)depth,
        .tags = allocate(depth, sizeof *q.tags),
        .values = allocate(depth, sizeof *q.values),
        .round = 1,
        .requests = allocate(depth, sizeof *q.requests),
    };
    order_tags(q.tags, q.depth);
    struct timing timing = measure(matching_loop, &q, depth * sizeof *q.values);
    free(q.tags);
    free(q.values);
    free(q.requests);
    table_column("Depth", q.depth, 0);
    table_column("Per message (us)", timing.most / q.depth, 3);
}

const struct benchmark matching_benchmark = {
    .name = "matching",
    .summary = "Time per message with a deep queue; sizes are depths",
    .accepts = " queue wildcard order ",
    .ranks = TWO_RANKS,
    .min_size = 1,
    .max_size = 8192,
    .iterations = 100,
    .warmup = 10,
    .large_iterations = 5,
    .large_warmup = 1,
    .prepare = check_depths,
    .run = run_matching,
};
