/* MPI_THREAD_MULTIPLE: threads that send, receive, probe and run collectives at once, and wake each other. */
#include "check.h"
#include <pthread.h>
#include <time.h>

enum { THREADS = 4, TURNS = 30, LONGEST = 100000 };

static MPI_Comm comms[THREADS];

static void *exchange(void *argument)
{
    int thread = (int)(intptr_t)argument, next = (rank + 1) % size, previous = (rank + size - 1) % size,
        is_main;
    char *out = malloc(LONGEST), *in = malloc(LONGEST);
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    for (int turn = 0; turn < TURNS; turn++) {
        int length = LONGEST >> turn % 15, sum;
        MPI_Request request;
        MPI_Message message;
        pattern_fill(out, length, turn + thread);
        MPI_Issend(out, length, MPI_BYTE, next, thread, MPI_COMM_WORLD, &request);
        MPI_Mprobe(previous, thread, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(in, length, MPI_BYTE, &message, MPI_STATUS_IGNORE);
        for (int done = 0; turn % 4 == 0 && !done;)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_PATTERN(in, length, turn + thread);
        MPI_Allreduce(&thread, &sum, 1, MPI_INT, MPI_SUM, comms[thread]);
        CHECK_EQUAL(sum, thread * size);
    }
    free(out);
    free(in);
    return NULL;
}

static void *receive_from_self(void *argument)
{
    int tag = (int)(intptr_t)argument, value;
    MPI_Recv(&value, 1, MPI_INT, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, tag);
    return NULL;
}

/* By then the receivers are asleep, and nothing but this thread can wake them. */
static void send_to_sleepers(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    for (int tag = THREADS - 1; tag >= 0; tag--)
        MPI_Ssend(&tag, 1, MPI_INT, 0, tag, MPI_COMM_SELF);
}

static void run_threads(void *(*body)(void *), void (*meanwhile)(void))
{
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, body, (void *)i), 0);
    if (meanwhile)
        meanwhile();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

int main(void)
{
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    test_begin();
    CHECK_EQUAL(provided, MPI_THREAD_MULTIPLE);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    run_threads(exchange, NULL);
    run_threads(receive_from_self, send_to_sleepers);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&comms[i]);
    return test_end();
}
