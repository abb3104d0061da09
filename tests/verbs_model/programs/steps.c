/* Steps through the sending and receiving of 8 bytes with the trap flag of x86-64. Prints the instructions
 * from the start of MPI_Send to the provider's post, and how many the library spends in libc, where any
 * allocation or system call would lead. Each is the least of several turns, since a few frames are signalled.
 */
#include "observe.h"
#include <limits.h>
#include <signal.h>
#include <sys/param.h>
#include <ucontext.h>
#include <unistd.h>

enum { WARM_UP = 100, TURNS = 10, TRAP_FLAG = 0x100 };

static void *model, *libc, *send_entry;
static volatile bool stepping, posted;
static volatile int to_the_post, in_libc;
static greg_t model_frame; /* the stack pointer with which the model was entered, until it returns */

static void *library_of(const void *address)
{
    Dl_info place;
    return dladdr(address, &place) ? place.dli_fbase : NULL;
}

static void step(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_EFL] = stepping ? registers[REG_EFL] | TRAP_FLAG : registers[REG_EFL] & ~TRAP_FLAG;
    if (number != SIGTRAP || registers[REG_RSP] <= model_frame ||
        (!to_the_post && info->si_addr != send_entry))
        return;
    void *library = library_of(info->si_addr);
    model_frame = library == model ? registers[REG_RSP] : 0;
    posted |= library == model;
    to_the_post += !posted;
    in_libc += library == libc;
}

static void exchange(void)
{
    double out = 0, in;
    MPI_Request request;
    MPI_Send(&out, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Irecv(&in, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

int main(void)
{
    test_begin();
    CHECK_EQUAL(size, 2);
    model = library_of(model_symbol("verbs_model_counts"));
    libc = library_of(dlsym(RTLD_NEXT, "malloc"));
    send_entry = dlsym(RTLD_NEXT, "MPI_Send");
    struct sigaction action = {.sa_sigaction = step, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGTRAP, &action, NULL);
    for (int i = 0; i < WARM_UP; i++)
        exchange();
    int least_to_the_post = INT_MAX, least_in_libc = INT_MAX;
    for (int i = 0; i < TURNS; i++) {
        if (rank == 0) {
            usleep(5000); /* for the peer's message to arrive */
            to_the_post = in_libc = posted = 0;
            stepping = true;
            raise(SIGUSR1);
        }
        exchange();
        stepping = false;
        least_to_the_post = MIN(least_to_the_post, to_the_post);
        least_in_libc = MIN(least_in_libc, in_libc);
    }
    if (rank == 0)
        printf("%d %d\n", least_to_the_post, least_in_libc);
    MPI_Finalize();
    return 0;
}
