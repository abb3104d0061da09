/* Very many communicators alive at once, and then many made by several threads at once. */
#include "objects.h"
#include <pthread.h>

enum { ALIVE = 70000, THREADS = 3, ROUNDS = 20 };

static void *make_and_use(void *parent)
{
    MPI_Group group;
    MPI_Comm_group(parent, &group);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm made[3];
        MPI_Comm_dup(parent, &made[0]);
        MPI_Comm_split(parent, 0, -rank, &made[1]);
        MPI_Comm_create_group(parent, group, 0, &made[2]);
        for (int i = 0, sum; i < 3; i++) {
            MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, made[i]);
            CHECK_EQUAL(sum, round * size);
            MPI_Comm_free(&made[i]);
        }
    }
    MPI_Group_free(&group);
    return NULL;
}

int main(void)
{
    static MPI_Comm comms[ALIVE];
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &out);
    test_begin();
    for (int i = 0; i < ALIVE; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    int ends[] = {0, ALIVE - 1};
    for (int i = 0; i < 2; i++)
        MPI_Send(&ends[i], 1, MPI_INT, (rank + 1) % size, 0, comms[ends[i]]);
    for (int i = 1; i >= 0; i--)
        CHECK_EQUAL(OUT(MPI_Recv(&out, 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[ends[i]], MPI_STATUS_IGNORE)),
                    ends[i]);
    for (int i = THREADS; i < ALIVE; i++)
        MPI_Comm_free(&comms[i]);

    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, make_and_use, comms[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return test_end();
}
