/* Prints how many instructions lead from the start of MPI_Send to the provider's post, for 8 bytes in a
 * ping-pong: the median, since some frames are signalled. It steps with the trap flag of x86-64. */
#include "observe.h"
#include <signal.h>
#include <ucontext.h>

enum { WARM_UP = 100, COUNTED = 15, TRAP_FLAG = 0x100 };

static Dl_info model;
static void *send_entry;
static volatile int steps;

static void start_stepping(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    steps = 0;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

static void step(int number, siginfo_t *info, void *context)
{
    (void)number;
    Dl_info place;
    if (dladdr(info->si_addr, &place) && place.dli_fbase == model.dli_fbase)
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    else if (steps > 0 || info->si_addr == send_entry)
        steps++;
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

int main(void)
{
    test_begin();
    CHECK_EQUAL(size, 2);
    CHECK(dladdr(model_symbol("verbs_model_counts"), &model));
    send_entry = dlsym(RTLD_NEXT, "MPI_Send");
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = start_stepping, .sa_flags = SA_SIGINFO}, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO}, NULL);
    int counts[COUNTED];
    double value = 0;
    for (int i = -WARM_UP; i < COUNTED; i++) {
        if (rank == 0 && i >= 0)
            raise(SIGUSR1);
        MPI_Send(&value, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
        counts[i < 0 ? 0 : i] = steps;
        MPI_Recv(&value, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    qsort(counts, COUNTED, sizeof *counts, ascending);
    if (rank == 0)
        printf("%d\n", counts[COUNTED / 2]);
    MPI_Finalize();
    return 0;
}
