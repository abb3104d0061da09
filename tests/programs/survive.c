/* Hard uses that have to work on two ranks: survive CASE. */
#include "check.h"
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* Rank 1 stays in MPI, where it takes in whatever rank 0 sends, and receives none of it for a while. */
static void flood(void)
{
    const char *fewer = getenv("FLOOD");
    const int count = fewer ? (int)strtol(fewer, NULL, 10) : 10000000;
    for (double end = MPI_Wtime() + 0.5; rank == 1 && MPI_Wtime() < end;)
        MPI_Iprobe(0, 1, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++) {
        int value = i;
        if (rank == 0)
            MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, i);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    CHECK(usage.ru_maxrss < 64 * 1024);
}

static void last_first(void)
{
    enum { COUNT = 100000 };
    static int values[COUNT];
    static MPI_Request requests[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = i;
        MPI_Isend(&values[i], 1, MPI_INT, 1 - rank, i, MPI_COMM_WORLD, &requests[i]);
    }
    for (int i = COUNT - 1, value; i >= 0; i--) {
        MPI_Recv(&value, 1, MPI_INT, 1 - rank, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, i);
    }
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
}

/* The sender marks every megabyte and leaves the rest as the zero page, which spares its memory. */
static void huge(void)
{
    const size_t step = 1 << 17, count = ((size_t)1 << 29) + step + 1;
    uint64_t *words =
        mmap(NULL, count * sizeof *words, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(words != MAP_FAILED);
    if (rank == 0) {
        for (size_t i = 0; i < count; i += step)
            words[i] = i + 1;
        MPI_Send(words, (int)count, MPI_UINT64_T, 1, 0, MPI_COMM_WORLD);
        return;
    }
    MPI_Status status;
    MPI_Count bytes;
    madvise(words, count * sizeof *words, MADV_HUGEPAGE);
    MPI_Recv(words, (int)count, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count_c(&status, MPI_BYTE, &bytes);
    CHECK_EQUAL(bytes, count * sizeof *words);
    for (size_t i = 0; i < count; i++)
        CHECK(words[i] == (i % step ? 0 : i + 1));
}

static void exchange(int turns)
{
    enum { LONGEST = 1 << 22 };
    static char out[LONGEST], in[LONGEST];
    for (int turn = 0; turn < turns; turn++) {
        int length = LONGEST >> turn % 20;
        pattern_fill(out, length, turn + rank);
        if (turn % 8 == rank)
            for (double end = MPI_Wtime() + 0.015; MPI_Wtime() < end;) /* the other rank falls asleep */
                usleep(1000);
        MPI_Sendrecv(out, length, MPI_BYTE, 1 - rank, 0, in, length, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        CHECK_PATTERN(in, length, turn + 1 - rank);
    }
}

static void ignore(int signal_number)
{
    (void)signal_number;
}

static void interrupt_often(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
}

/* The child runs the exit handlers, and changes memory that it shares with the rank by copy-on-write. */
static void forking(void)
{
    for (int turn = 0; turn < 3; turn++) {
        int status;
        pid_t child = fork();
        if (child == 0)
            exit(7);
        exchange(10);
        CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
        CHECK_EQUAL(system("true"), 0);
    }
}

static double cpu_seconds(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void idle(void)
{
    enum { SECONDS = 4 };
    MPI_Barrier(MPI_COMM_WORLD);
    double before = cpu_seconds();
    if (rank == 0)
        sleep(SECONDS);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(cpu_seconds() - before < 0.02 * SECONDS);
}

int main(int argc, char **argv)
{
    const char *name = argv[argc - 1];
    if (strcmp(name, "signals") == 0)
        interrupt_often();
    test_begin();
    if (strcmp(name, "flood") == 0)
        flood();
    else if (strcmp(name, "last_first") == 0)
        last_first();
    else if (strcmp(name, "huge") == 0)
        huge();
    else if (strcmp(name, "fork") == 0)
        forking();
    else if (strcmp(name, "idle") == 0)
        idle();
    else
        exchange(60);
    return test_end();
}
