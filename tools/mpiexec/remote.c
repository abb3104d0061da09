/* Watches a job that an engine runs; engine.h has the plan. */
#include "engine.h"
#include "output.h"
#include "run.h"
#include "spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* From the first failure to telling the engine, and from then to killing it. */
enum { LAST_WORDS_MS = 300, TERMINATE_MS = 5000 };

static struct {
    const struct job *job;
    struct engine engine;
    _Atomic bool ending; /* the cause is known, so what the engine and other ranks say of it is noise */
    /* The output thread's, until it ends. */
    int speakers[STDERR_FILENO + 1];
    struct verdict failure;
    int first_to_finish;
} remote;

static void rank_ended(int rank, const char *how)
{
    const struct placement *place = &remote.job->ranks[rank];
    const char *host = place->host->name;
    int status = parse_number(how, UCHAR_MAX);
    if (status == 0 && remote.first_to_finish == NO_RANK)
        remote.first_to_finish = rank;
    if (status == 0 || remote.ending)
        return;

    if (!strcmp(how, ENDED_NO_PROGRAM))
        remote.failure = (struct verdict){
            STATUS_NOT_FOUND, format("rank %d on %s cannot run %s: there is no such program on that host",
                                     rank, host, place->program->arguments.at[0])};
    else if (!strcmp(how, ENDED_NO_FOLDER))
        remote.failure = (struct verdict){
            STATUS_USAGE,
            format("rank %d on %s cannot enter the working folder. Give -wdir one that every host has.", rank,
                   host)};
    else /* sh gives a death by signal as a status */
        remote.failure = rank_failed(
            rank, host,
            status > STATUS_SIGNAL && status < STATUS_SIGNAL + SIGRTMIN ? status - STATUS_SIGNAL : 0, status);
    remote.ending = true;
    kill(getpid(), SIGNAL_RANK_FAILED);
}

/* At most one line, from one speaker. */
static void pass_on(int rank, int target, const char *bytes, size_t length)
{
    const char *mark = rank == NO_RANK ? NULL : memmem(bytes, length, ENDED_MARK, strlen(ENDED_MARK));
    size_t text = mark ? (size_t)(mark - bytes) : length;
    if (text && (rank != NO_RANK || !remote.ending))
        output_write(rank, rank == NO_RANK ? STDERR_FILENO : target, bytes, text);
    if (mark && bytes[length - 1] == '\n')
        rank_ended(rank,
                   format("%.*s", (int)(length - text - strlen(ENDED_MARK) - 1), mark + strlen(ENDED_MARK)));
}

/* The length of the tag at `bytes`, or 0 if there is none. */
static size_t read_tag(const char *bytes, size_t length, int target, int *rank)
{
    char text[64] = "", *rest;
    const char *start = remote.engine.tag_start, *end = remote.engine.tag_ends[target];
    if (*bytes != *start || !starts_with(memcpy(text, bytes, MIN(length, sizeof text - 1)), start))
        return 0;
    unsigned long number = strtoul(text + strlen(start), &rest, 10);
    if (number >= (unsigned long)remote.job->size || !starts_with(rest, end))
        return 0;
    *rank = (int)number;
    return rest - text + strlen(end);
}

/* No read splits a tag: the engines write it at once, and each read empties the pipe. */
static void sort_output(int unused, int target, const char *bytes, size_t length)
{
    (void)unused;
    int *speaker = &remote.speakers[target];
    for (size_t start = 0, at = 0; at < length;) {
        int next = NO_RANK;
        size_t tag = read_tag(bytes + at, length - at, target, &next);
        bool line_ends = !tag && bytes[at++] == '\n';
        if (!tag && !line_ends && at < length)
            continue;
        pass_on(*speaker, target, bytes + start, at - start);
        if (tag || line_ends)
            *speaker = next;
        start = at += tag;
    }
}

static pid_t start_engine(void)
{
    int pipes[STDERR_FILENO + 1][2];
    for (int target = STDOUT_FILENO; target <= STDERR_FILENO; target++) {
        if (pipe2(pipes[target], O_CLOEXEC) != 0)
            quit(STATUS_FAILED, "cannot make a pipe: %s", strerror(errno));
        fcntl(pipes[target][0], F_SETPIPE_SZ, OUTPUT_READ_BYTES);
        remote.speakers[target] = NO_RANK;
        output_watch(pipes[target][0], NO_RANK, target, sort_output);
    }
    unsetenv("MPIEXEC_TIMEOUT"); /* which the engines would act on too */
    struct words environment = program_environment(&(struct job){0}, &(struct program){0});
    char **command = remote.engine.command.at;

    pid_t pid = fork();
    if (pid < 0)
        quit(STATUS_FAILED, "cannot start %s: %s", command[0], strerror(errno));
    if (pid == 0) {
        prepare_child();
        if (!remote.engine.carries_input && !freopen("/dev/null", "r", stdin))
            close(STDIN_FILENO);
        dup2(pipes[STDOUT_FILENO][1], STDOUT_FILENO);
        dup2(pipes[STDERR_FILENO][1], STDERR_FILENO);
        execve(command[0], command, environment.at);
        quit(STATUS_NOT_RUNNABLE, "cannot run %s: %s", command[0], strerror(errno));
    }
    close(pipes[STDOUT_FILENO][1]);
    close(pipes[STDERR_FILENO][1]);
    return pid;
}

/* Returns the signal, or 0 at the deadline. */
static int next_signal(int signals, int64_t deadline)
{
    struct signalfd_siginfo info;
    while (read(signals, &info, sizeof info) != sizeof info) {
        int64_t left = deadline - milliseconds();
        if (left <= 0)
            return 0;
        poll(&(struct pollfd){.fd = signals, .events = POLLIN}, 1, (int)MIN(left, INT_MAX));
    }
    return (int)info.ssi_signo;
}

/* Returns the engine's status as wait(2) gives it. Sets `verdict` if the job was ended from outside. */
static int wait_for_engine(pid_t engine, int signals, struct verdict *verdict)
{
    int timeout = remote.job->timeout, status = SIGKILL;
    int64_t deadline = timeout ? milliseconds() + (int64_t)timeout * 1000 : INT64_MAX;
    for (bool told = false; waitpid(engine, &status, WNOHANG) != engine;) {
        int signal = next_signal(signals, deadline);
        if (signal == SIGUSR1) {
            output_say("only the ranks of a job on one machine can be asked what they wait for");
        } else if (signal == SIGUSR2) {
            kill(engine, signal);
        } else if (signal == SIGNAL_RANK_FAILED && !told) {
            deadline = milliseconds() + LAST_WORDS_MS;
        } else if (signal != SIGCHLD && !told) {
            if (!remote.ending)
                *verdict = signal ? interrupted(signal) : timed_out(timeout);
            remote.ending = told = true;
            kill(engine, SIGTERM);
            deadline = milliseconds() + TERMINATE_MS;
        } else if (!signal) {
            break;
        }
    }
    return status;
}

static struct verdict engine_verdict(int status)
{
    int rank = remote.first_to_finish;
    int code = WIFSIGNALED(status) ? STATUS_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
    if (!code)
        return (struct verdict){0, NULL};
    const char *hint = rank == NO_RANK
                           ? ""
                           : format(" after rank %d on %s exited, perhaps without calling MPI_Finalize", rank,
                                    remote.job->ranks[rank].host->name);
    return (struct verdict){code,
                            format("%s ended the job with status %d%s", remote.engine.name, code, hint)};
}

void run_with_engine(const struct job *job, const char *other_host)
{
    int signals = become_keeper();
    remote.job = job;
    remote.first_to_finish = NO_RANK;
    remote.engine = choose_engine(job, other_host);
    output_open(job);
    pid_t engine = start_engine();
    output_start();

    struct verdict verdict = {0};
    int status = wait_for_engine(engine, signals, &verdict);
    wind_up();
    conclude(verdict.status ? verdict : remote.failure.status ? remote.failure : engine_verdict(status));
}
