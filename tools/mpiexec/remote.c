/* Watches a job that an engine runs; engine.h has the plan. */
#include "engine.h"
#include "input.h"
#include "output.h"
#include "run.h"
#include "spawn.h"
#include "stuck.h"
#include "util/clock.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* From the first failure to telling the engine, and from then to killing it. */
enum { LAST_WORDS_MS = 300, TERMINATE_MS = 5000 };
/* For every rank to start, unless MINIMPI_TIMEOUT says otherwise. Hydra would wait for ever. */
enum { START_SECONDS = 60 };
/* Of silence after the last rank's end. An engine waits for whatever still holds a rank's descriptors. */
enum { LEFTOVER_MS = 5000 };

#define ANSWER ": waiting in "
#define LOGIN_ADVICE "Check that ssh reaches %s without a password, and that %s is installed there."

/* For one of the engine's two streams. */
struct sorter {
    int speaker;
    size_t kept; /* the start of a tag, from the last read */
    char text[64 + OUTPUT_READ_BYTES];
};

struct mark {
    char text[sizeof SCRIPT_MARK + 16];
    size_t length;
};

enum stage { UNSTARTED, RUNNING, ASKED, ENDED };

static struct {
    const struct job *job;
    struct engine engine;
    _Atomic bool ending; /* the cause is known, so what the engine and other ranks say of it is noise */
    _Atomic enum stage *stages; /* by rank */
    _Atomic int running;        /* ranks that have not ended */
    _Atomic int64_t last_heard; /* when the engine's output was last passed on */
    /* The output thread's, until it ends. */
    struct sorter sorters[STDERR_FILENO + 1];
    struct mark *marks; /* by rank */
    struct verdict failure;
    int first_to_finish;
} remote;

static void fail(struct verdict verdict)
{
    remote.failure = verdict;
    remote.ending = true;
    kill(getpid(), SIGNAL_NEWS);
}

static void rank_ended(int rank, const char *how)
{
    const struct placement *place = &remote.job->ranks[rank];
    const char *host = place->host->name;
    int status = parse_number(how, UCHAR_MAX);
    if (atomic_exchange(&remote.stages[rank], ENDED) != ENDED && --remote.running == 0)
        kill(getpid(), SIGNAL_NEWS);
    if (rank == 0)
        input_close();
    if (status == 0 && remote.first_to_finish == NO_RANK)
        remote.first_to_finish = rank;
    if (status == 0 || remote.ending)
        return;

    /* sh gives a death by signal as a status. */
    int signal = status > STATUS_SIGNAL && status < STATUS_SIGNAL + SIGRTMIN ? status - STATUS_SIGNAL : 0;
    const char *program = place->program->arguments.at[0];
    if (!strcmp(how, SCRIPT_NO_PROGRAM))
        fail((struct verdict){STATUS_NOT_FOUND,
                              format("rank %d on %s cannot run %s: there is no such program on that host",
                                     rank, host, program)});
    else if (!strcmp(how, SCRIPT_NO_FOLDER))
        fail((struct verdict){
            STATUS_USAGE,
            format("rank %d on %s cannot enter the working folder. Give -wdir one that every host has.", rank,
                   host)});
    else
        fail(rank_failed(rank, host, signal, status));
}

/* What ssh and the remote shell say of a failed login reaches us as the engine's own text. */
static void engine_said(const char *bytes, size_t length)
{
    static const char *const failures[] = {
        "ssh: Could not resolve hostname", "ssh: connect to host",          "Permission denied (",
        "Host key verification failed",    "hydra_pmi_proxy: No such file", "hydra_pmi_proxy: not found"};
    output_write(NO_RANK, STDERR_FILENO, bytes, length);
    for (size_t i = 0; i < ARRAY_LENGTH(failures); i++)
        if (memmem(bytes, length, failures[i], strlen(failures[i])))
            fail((struct verdict){STATUS_FAILED, format("cannot start ranks on every host. " LOGIN_ADVICE,
                                                        "each", remote.engine.name)});
}

/* Takes one more byte of what may be a mark. An engine may split a mark as it does any output. */
static void extend_mark(int rank, char byte)
{
    struct mark *mark = &remote.marks[rank];
    mark->text[mark->length++] = byte;
    if (memcmp(mark->text, SCRIPT_MARK, MIN(mark->length, strlen(SCRIPT_MARK))) != 0 ||
        mark->length == sizeof mark->text) {
        output_write(rank, STDERR_FILENO, mark->text, mark->length);
        mark->length = 0;
    } else if (byte == '\n') {
        const char *word = mark->text + strlen(SCRIPT_MARK);
        mark->text[mark->length - 1] = 0;
        mark->length = 0;
        if (!strcmp(word, SCRIPT_WANTS_INPUT))
            input_send_more();
        else if (!strcmp(word, SCRIPT_STARTED))
            remote.stages[rank] = RUNNING;
        else
            rank_ended(rank, word);
    }
}

static void pass_on(int rank, int target, const char *bytes, size_t length)
{
    if (length && rank == NO_RANK && !remote.ending)
        engine_said(bytes, length);
    /* An answer has no way back but as output. */
    if (rank != NO_RANK && remote.stages[rank] == ASKED && memmem(bytes, length, ANSWER, strlen(ANSWER)))
        remote.stages[rank] = RUNNING;
    for (const char *end = bytes + length; bytes < end && rank != NO_RANK;) {
        const char *mark = target != STDERR_FILENO     ? NULL
                           : remote.marks[rank].length ? bytes
                                                       : memchr(bytes, SCRIPT_MARK[0], end - bytes);
        if (mark != bytes)
            output_write(rank, target, bytes, (mark ? mark : end) - bytes);
        if (!mark)
            return;
        extend_mark(rank, *mark);
        bytes = mark + 1;
    }
}

/* Steps over `text`, or over as much of it as there is before `end`. False if something else is there. */
static bool skip(const char **at, const char *end, const char *text, bool *whole)
{
    size_t length = MIN(strlen(text), (size_t)(end - *at));
    *whole = !text[length];
    *at += length;
    return memcmp(*at - length, text, length) == 0;
}

/* The length of the tag at `bytes`; 0 if there is none; -1 if that depends on bytes still to come. */
static ssize_t read_tag(const char *bytes, const char *end, int target, int *rank)
{
    const char *at = bytes;
    bool whole;
    int number = 0;
    if (*bytes != *remote.engine.tag_start || !skip(&at, end, remote.engine.tag_start, &whole))
        return 0;
    for (int digits = 0; at < end && digits < 6 && isdigit((unsigned char)*at); digits++)
        number = 10 * number + *at++ - '0';
    if (number >= remote.job->size || !skip(&at, end, remote.engine.tag_ends[target], &whole))
        return 0;
    if (whole)
        *rank = number;
    return whole ? at - bytes : -1;
}

/* A tag names the speaker up to the next tag or the end of the line. Other text is the engine's own. */
static void sort_output(int unused, int target, const char *bytes, size_t length)
{
    (void)unused;
    struct sorter *sorter = &remote.sorters[target];
    remote.last_heard = milliseconds();
    const char *start = sorter->text, *at = start, *end = mempcpy(sorter->text + sorter->kept, bytes, length);
    while (at < end) {
        int next = NO_RANK;
        ssize_t tag = length ? read_tag(at, end, target, &next) : 0;
        if (tag < 0)
            break;
        if (tag || *at++ == '\n') {
            pass_on(sorter->speaker, target, start, at - start);
            sorter->speaker = next;
            start = at += tag;
        }
    }
    pass_on(sorter->speaker, target, start, at - start);
    sorter->kept = end - at;
    memmove(sorter->text, at, sorter->kept);
    remote.last_heard = milliseconds();
}

static pid_t start_engine(void)
{
    int pipes[STDERR_FILENO + 1][2];
    for (int target = STDOUT_FILENO; target <= STDERR_FILENO; target++) {
        if (pipe2(pipes[target], O_CLOEXEC) != 0)
            quit(STATUS_FAILED, "cannot make a pipe: %s", strerror(errno));
        remote.sorters[target].speaker = NO_RANK;
        output_watch(pipes[target][0], NO_RANK, target, sort_output);
    }
    unsetenv("MPIEXEC_TIMEOUT"); /* which the engines would act on too */
    struct words environment = program_environment(&(struct job){0}, &(struct program){0});
    char **command = remote.engine.command.at;

    int input = input_open();

    pid_t pid = fork();
    if (pid < 0)
        quit(STATUS_FAILED, "cannot start %s: %s", command[0], strerror(errno));
    if (pid == 0) {
        prepare_child();
        dup2(input, STDIN_FILENO);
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

static bool has_ended(pid_t engine)
{
    siginfo_t info = {0};
    return waitid(P_PID, engine, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

static int start_seconds(void)
{
    struct words variables = program_environment(remote.job, remote.job->programs);
    const char *text = find_variable(&variables, "MINIMPI_TIMEOUT");
    int seconds = text ? parse_number(text, INT_MAX) : 0;
    return seconds > 0 ? seconds : START_SECONDS;
}

static bool is_unstarted(int rank)
{
    return remote.stages[rank] == UNSTARTED;
}

static struct verdict check_all_started(int seconds)
{
    for (int rank = 0; rank < remote.job->size; rank++) {
        const char *host = remote.job->ranks[rank].host->name;
        if (is_unstarted(rank))
            return (struct verdict){STATUS_FAILED,
                                    format("rank %d on %s has not started after %d s. " LOGIN_ADVICE
                                           " If it is only slow, raise MINIMPI_TIMEOUT.",
                                           rank, host, seconds, host, remote.engine.name)};
    }
    return (struct verdict){0};
}

static bool is_silent(int rank)
{
    return remote.stages[rank] == ASKED;
}

/* Returns when the answers are due. */
static int64_t ask_ranks(pid_t engine)
{
    /* Until its script has started, the signal would kill a rank. */
    for (int rank = 0; rank < remote.job->size; rank++)
        if (is_unstarted(rank))
            return milliseconds();
    for (int rank = 0; rank < remote.job->size; rank++)
        atomic_compare_exchange_strong(&remote.stages[rank], &(enum stage){RUNNING}, ASKED);
    kill(engine, SIGUSR1);
    return milliseconds() + ANSWER_MS;
}

static int64_t leftovers_due(void)
{
    return (output_is_stalled() ? milliseconds() : remote.last_heard) + LEFTOVER_MS;
}

static bool is_given(struct verdict verdict)
{
    return verdict.status || verdict.message;
}

/* Returns when the engine has ended (leaving it to be reaped) or should be told to. A verdict, if given, is
 * one that the output thread knows nothing of. */
static struct verdict watch_engine(pid_t engine, int signals)
{
    int timeout = remote.job->timeout, seconds = start_seconds();
    int64_t time_limit = timeout ? milliseconds() + (int64_t)timeout * 1000 : NEVER;
    int64_t all_started = milliseconds() + (int64_t)seconds * 1000, answers_due = NEVER;
    bool late = false;
    struct verdict verdict = {0};
    while (!is_given(verdict) && !remote.ending && !has_ended(engine)) {
        int64_t next = MIN(time_limit, answers_due);
        int64_t other = remote.running ? all_started : leftovers_due();
        int signal = next_signal(signals, MIN(next, other));
        if (signal == SIGUSR1) {
            answers_due = ask_ranks(engine);
        } else if (signal == SIGUSR2 && remote.engine.passes_usr2) {
            kill(engine, signal);
        } else if (signal == SIGUSR2) {
            output_say(format("%s cannot pass SIGUSR2 on to the ranks", remote.engine.name));
        } else if (signal) {
            if (signal != SIGCHLD && signal != SIGNAL_NEWS)
                verdict = interrupted(signal);
        } else if (other < next && !remote.running) {
            if (milliseconds() >= leftovers_due())
                verdict.message = "gave up waiting for processes that the ranks started and left running";
        } else if (other < next) {
            bool unsure = output_is_stalled(); /* the news may be stuck behind it */
            if (!unsure)
                verdict = check_all_started(seconds);
            all_started = unsure ? all_started + (int64_t)seconds * 1000 : NEVER;
        } else if (next == time_limit) {
            late = true;
            time_limit = NEVER;
            answers_due = ask_ranks(engine);
        } else {
            name_ranks(remote.job, is_unstarted, "yet to start");
            name_ranks(remote.job, is_silent, "not waiting in an MPI call, or still in MPI_Init");
            answers_due = NEVER;
            if (late)
                verdict = timed_out(timeout);
        }
    }
    return verdict;
}

static void await_engine(pid_t engine, int signals, int delay)
{
    for (int64_t deadline = milliseconds() + delay; !has_ended(engine) && next_signal(signals, deadline);)
        continue;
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
    remote.running = job->size;
    remote.first_to_finish = NO_RANK;
    remote.marks = pool_allocate(job->size, sizeof *remote.marks);
    remote.stages = pool_allocate(job->size, sizeof *remote.stages);
    remote.engine = choose_engine(job, other_host);
    output_open(job);
    pid_t engine = start_engine();
    output_start();

    struct verdict verdict = watch_engine(engine, signals);
    if (!is_given(verdict))
        await_engine(engine, signals, LAST_WORDS_MS);
    if (!has_ended(engine)) {
        remote.ending = true;
        kill(engine, SIGTERM);
        await_engine(engine, signals, TERMINATE_MS);
    }
    int status = 0;
    waitpid(engine, &status, WNOHANG);
    wind_up();
    conclude(is_given(verdict) ? verdict : remote.failure.status ? remote.failure : engine_verdict(status));
}
