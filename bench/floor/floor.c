/* What this machine can do with no MPI in the way: two processes, pinned to the first two CPUs that this
 * one may use, pass a cache line and then move buffers in each of the ways open to a library. */
#include "../mpibench/hop.h"
#include "../mpibench/pattern.h"

#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SENDER, RECEIVER };
enum { MIN_SIZE = 1 << 10, MAX_SIZE = 16 << 20, BYTES_PER_FIGURE = 32 << 20, CALL_COST_IN_BYTES = 16 << 10 };
enum { CHUNK = 8192, CHUNKS = 32, PIECE = 32768, PIECES = 64, STRIDE = 8 };

static struct shared {
    struct hop_area hops;
    struct line arrived[2], filled[CHUNKS], drained, written[2][PIECES], emptied[2];
    atomic_bool refused; /* the kernel does not allow cross-memory attach */
    _Alignas(4096) char pipe[CHUNKS][CHUNK];
    char pieces[PIECES][PIECE];
    char source[MAX_SIZE], target[MAX_SIZE];
} * shared;

static int side;
static pid_t other;
static char *source, *target; /* private to each process, at the same addresses in both */

static void meet(void)
{
    static unsigned long meetings;
    line_post(&shared->arrived[side], ++meetings);
    line_await(&shared->arrived[!side], meetings);
}

static void copy_locally(size_t size)
{
    if (side == RECEIVER)
        memcpy(target, source, size);
}

static void copy_mapped_halves(size_t size)
{
    size_t start = side * (size / 2);
    memcpy(shared->target + start, shared->source + start, size / 2);
}

static void cross_copy(size_t start, size_t size)
{
    struct iovec from = {source + start, size}, to = {target + start, size};
    ssize_t moved = side == SENDER ? process_vm_writev(other, &from, 1, &to, 1, 0)
                                   : process_vm_readv(other, &to, 1, &from, 1, 0);
    if (moved != (ssize_t)size)
        shared->refused = true;
}

static void cross_read(size_t size)
{
    if (side == RECEIVER)
        cross_copy(0, size);
}

static void cross_halves(size_t size)
{
    cross_copy(side * (size / 2), size / 2);
}

/* Plain loads and stores, which can beat memcpy's string instructions on lines that another CPU holds. */
static void *copy_by_loop(void *to, const void *from, size_t size)
{
    typedef char block __attribute__((vector_size(16), may_alias));
#pragma GCC unroll 4
    for (size_t i = 0; i < size / sizeof(block); i++)
        ((volatile block *)to)[i] = ((const block *)from)[i];
    return to;
}

static void pipe_through(size_t size, void *copy(void *, const void *, size_t))
{
    static unsigned long chunk;
    for (size_t at = 0; at < size; at += CHUNK, chunk++) {
        size_t length = size - at < CHUNK ? size - at : CHUNK, slot = chunk % CHUNKS;
        if (side == SENDER) {
            if (chunk >= CHUNKS)
                line_await(&shared->drained, chunk + 1 - CHUNKS);
            copy(shared->pipe[slot], source + at, length);
            line_post(&shared->filled[slot], chunk + 1);
        } else {
            line_await(&shared->filled[slot], chunk + 1);
            copy(target + at, shared->pipe[slot], length);
            if ((chunk + 1) % (CHUNKS / 4) == 0)
                line_post(&shared->drained, chunk + 1);
        }
    }
}

static void pipe_by_memcpy(size_t size)
{
    pipe_through(size, memcpy);
}

static void pipe_by_loop(size_t size)
{
    pipe_through(size, copy_by_loop);
}

/* Two copies, there and back through the same memory, so that each side writes lines that it has just read.
 */
static void rally(size_t size)
{
    static unsigned long count;
    for (int writer = SENDER; writer <= RECEIVER; writer++) {
        unsigned long first = count;
        for (size_t at = 0, slot = 0; at < size; at += PIECE, slot = (slot + 1) % PIECES) {
            size_t length = size - at < PIECE ? size - at : PIECE;
            count++;
            if (side == writer) {
                if (count - first > PIECES)
                    line_await(&shared->emptied[writer], count - PIECES);
                memcpy(shared->pieces[slot], source + at, length);
                line_post(&shared->written[writer][slot], count);
            } else {
                line_await(&shared->written[writer][slot], count);
                memcpy(target + at, shared->pieces[slot], length);
                line_post(&shared->emptied[writer], count);
            }
        }
    }
}

/* What --fresh adds to a transfer. */
static void write_and_check(size_t size)
{
    if (side != RECEIVER)
        return;
    write_pattern(source, size, size);
    if (!pattern_holds(source, size, size))
        errx(1, "memory does not hold what was written to it.");
}

/* The packing and unpacking in an exchange of every eighth double. */
static void pack_and_unpack(size_t size)
{
    volatile uint64_t *from = (uint64_t *)source, *to = (uint64_t *)target;
    uint64_t *packed = (uint64_t *)(side == SENDER ? shared->source : shared->target);
    size_t count = size / sizeof *packed, places = MAX_SIZE / sizeof *packed;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        packed[i] = from[i * STRIDE % places];
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        to[i * STRIDE % places] = packed[i];
}

static const struct method {
    const char *title;
    void (*move)(size_t size);
    int transfers; /* in one move */
} methods[] = {
    {"Local memcpy", copy_locally, 1},
    {"Mapped halves", copy_mapped_halves, 1},
    {"CMA read", cross_read, 1},
    {"CMA halves", cross_halves, 1},
    {"Pipe, memcpy", pipe_by_memcpy, 1},
    {"Pipe, loop", pipe_by_loop, 1},
    {"Rally", rally, 2},
    {"Write, check", write_and_check, 1},
    {"Pack, unpack", pack_and_unpack, 1},
    {0},
};

static void print_method(const struct method *method, size_t size)
{
    size_t iterations = BYTES_PER_FIGURE / (size + CALL_COST_IN_BYTES) + 1;
    double start = 0;
    for (size_t i = 0; i <= iterations; i++) {
        method->move(size);
        if (method->transfers == 1)
            meet();
        if (i == 0)
            start = now();
    }
    double microseconds = 1e6 * (now() - start) / (double)iterations / method->transfers;
    if (side == SENDER && atomic_exchange(&shared->refused, false))
        printf("%15s", "refused");
    else if (side == SENDER)
        printf("%15.2f", microseconds);
    meet();
}

static void print_table(void)
{
    struct hopper hopper = {.area = &shared->hops, .side = side};
    if (side == SENDER) {
        printf("# Microseconds per transfer\n%-10s%15s%15s", "# Size", "Shared line", "Ring hop");
        for (const struct method *method = methods; method->title; method++)
            printf("%15s", method->title);
        putchar('\n');
    }
    for (size_t size = MIN_SIZE; size <= MAX_SIZE; size *= 4) {
        double line = shared_line_hop(&hopper), ring = ring_hop(&hopper);
        if (side == SENDER)
            printf("%-10zu%15.3f%15.3f", size, line, ring);
        for (const struct method *method = methods; method->title; method++)
            print_method(method, size);
        if (side == SENDER)
            putchar('\n');
    }
}

static void pin(const cpu_set_t *allowed)
{
    int cpu = 0;
    for (int skip = side; !CPU_ISSET(cpu, allowed) || skip-- > 0;)
        cpu++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static void *map(size_t size, int sharing)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory == MAP_FAILED)
        err(1, "cannot map %zu bytes", size);
    return memory;
}

int main(int argc, char **argv)
{
    cpu_set_t allowed;
    if (argc > 1)
        errx(2, "takes no arguments. To choose the CPUs: taskset -c 0,8 %s", argv[0]);
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2)
        errx(1, "needs two CPUs to run on.");
    shared = map(sizeof *shared, MAP_SHARED);
    source = map(MAX_SIZE, MAP_PRIVATE);
    target = map(MAX_SIZE, MAP_PRIVATE);

    pid_t child = fork();
    if (child < 0)
        err(1, "cannot fork");
    side = child ? SENDER : RECEIVER;
    other = child ? child : getppid();
    if (child)
        prctl(PR_SET_PTRACER, child); /* Yama otherwise keeps a child from reading its parent */
    else
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    pin(&allowed);
    memset(source, 1, MAX_SIZE);
    memset(target, 2, MAX_SIZE);
    print_table();
    if (child)
        waitpid(child, NULL, 0);
    return 0;
}
