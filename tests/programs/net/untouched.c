/* MPI_Init and a large message leave signals, the allocator and the CPU affinity as they were. */
#include "check.h"
#include <dlfcn.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

static const char *const hookable[] = {"mmap", "munmap", "mremap", "madvise", "brk", "sbrk", "shmat", "free"};

struct state {
    void (*handlers[NSIG])(int);
    int blocked[NSIG];
    unsigned char code[sizeof hookable / sizeof *hookable][16];
    cpu_set_t cpus;
};

static void look(struct state *state)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        state->handlers[number] = action.sa_handler;
        state->blocked[number] = sigismember(&mask, number);
    }
    for (size_t i = 0; i < sizeof hookable / sizeof *hookable; i++)
        memcpy(state->code[i], dlsym(RTLD_DEFAULT, hookable[i]), sizeof state->code[i]);
    sched_getaffinity(0, sizeof state->cpus, &state->cpus);
}

int main(void)
{
    static struct state before, after;
    signal(SIGTERM, _Exit);
    look(&before);
    test_begin();
    CHECK(dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD));

    size_t mapped = mallinfo2().hblks;
    char *buffer = calloc(64, 1 << 20);
    CHECK_EQUAL(mallinfo2().hblks, mapped + 1);
    MPI_Bcast(buffer, 1 << 18, MPI_BYTE, 0, MPI_COMM_WORLD);
    free(buffer);

    look(&after);
    for (int number = 1; number < NSIG; number++)
        CHECK(after.handlers[number] == before.handlers[number] &&
              after.blocked[number] == before.blocked[number]);
    CHECK_EQUAL(memcmp(after.code, before.code, sizeof after.code), 0);
    CHECK(CPU_EQUAL(&after.cpus, &before.cpus));
    CHECK(!getenv("FI_MR_CACHE_MONITOR"));
    return test_end();
}
