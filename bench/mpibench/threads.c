/* Latency under MPI_THREAD_MULTIPLE: each thread plays ping-pong with its twin on the other rank. */
#include "hop.h"
#include "stream.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

struct player {
    struct rally rally;
    pthread_t thread;
    long iterations;
    double start, end;
};

static void *play(void *argument)
{
    struct player *player = argument;
    rally_loop(&player->rally, 1); /* the clock starts once the twin exists */
    player->start = now();
    player->end = player->start + rally_loop(&player->rally, player->iterations);
    return NULL;
}

static double threads_loop(void *state, long iterations)
{
    struct player *players = state;
    for (int i = 0; i < bench.options.threads; i++) {
        players[i].iterations = iterations;
        errno = pthread_create(&players[i].thread, NULL, play, &players[i]);
        if (errno)
            die("cannot start thread %d", i);
    }
    double start = 0, end = 0;
    for (int i = 0; i < bench.options.threads; i++) {
        pthread_join(players[i].thread, NULL);
        start = i == 0 || players[i].start < start ? players[i].start : start;
        end = players[i].end > end ? players[i].end : end;
    }
    return end - start;
}

static void check_thread_level(void)
{
    int level;
    MPI_Query_thread(&level);
    if (level != MPI_THREAD_MULTIPLE)
        refuse("threads needs MPI_THREAD_MULTIPLE, which this job does not have.");
}

static void run_threads(size_t size)
{
    int threads = (int)bench.options.threads;
    size_t spacing = (size / sizeof(struct line) + 1) * sizeof(struct line);
    char *send = message_buffer(SEND, threads * spacing);
    char *receive = message_buffer(RECEIVE, threads * spacing);
    struct player *players = allocate(threads, sizeof *players);
    for (int i = 0; i < threads; i++)
        rally_open(&players[i].rally, 1 + i, size, send + i * spacing, receive + i * spacing);
    struct timing timing = measure(threads_loop, players, size);
    for (int i = 0; i < threads; i++)
        rally_close(&players[i].rally);
    free(players);
    table_column("Size", (double)size, 0);
    table_column("Latency (us)", timing.most / 2 / threads, 2);
}

const struct benchmark threads_benchmark = {
    .name = "threads",
    .summary = "Time per message when several threads of each rank play ping-pong",
    .accepts = " odd fresh alloc-mem offset calls threads ",
    .ranks = TWO_RANKS,
    .threaded = true,
    .min_size = 1,
    .max_size = 4 << 20,
    .iterations = 1000,
    .warmup = 100,
    .large_iterations = 100,
    .large_warmup = 10,
    .prepare = check_thread_level,
    .run = run_threads,
};
