/* PMIx, on the real libpmix: Open MPI's mpirun, PRRTE and srun --mpi=pmix. Only the header's types and
 * constants are used, since from 4.2 on its macros call functions that older libraries lack. */
#include "pmi/launcher.h"
#include "util/load.h"
#include "util/memory.h"
#include "util/settings.h"
#include <errno.h>
#include <pmix.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define KEY_PREFIX "minimpi."

static struct {
    __typeof__(PMIx_Init) *init;
    __typeof__(PMIx_Finalize) *finalize;
    __typeof__(PMIx_Put) *put;
    __typeof__(PMIx_Commit) *commit;
    __typeof__(PMIx_Fence_nb) *fence;
    __typeof__(PMIx_Get) *get;
    __typeof__(PMIx_Abort) *abort;
    __typeof__(PMIx_Error_string) *error_string;
} pmix;

static const struct symbol symbols[] = {
    {"PMIx_Init", .pointer = &pmix.init},      {"PMIx_Finalize", .pointer = &pmix.finalize},
    {"PMIx_Put", .pointer = &pmix.put},        {"PMIx_Commit", .pointer = &pmix.commit},
    {"PMIx_Fence_nb", .pointer = &pmix.fence}, {"PMIx_Get", .pointer = &pmix.get},
    {"PMIx_Abort", .pointer = &pmix.abort},    {"PMIx_Error_string", .pointer = &pmix.error_string},
};

static pmix_proc_t self;
static bool in_fence; /* we gave up on one */
static bool waited_in_vain;

/* Static, since the callback can come after we gave up. */
static sem_t fence_over;
static _Atomic pmix_status_t fence_status;

static void insist(pmix_status_t status, const char *call)
{
    if (status == PMIX_SUCCESS)
        return;
    char cause[128];
    snprintf(cause, sizeof cause, "%s gave %s", call, pmix.error_string(status));
    launcher_lost(cause);
}

static void pmix_put(const char *key, const char *text)
{
    pmix_key_t name;
    snprintf(name, sizeof name, KEY_PREFIX "%s", key);
    pmix_value_t value = {.type = PMIX_STRING, .data.string = (char *)text};
    insist(pmix.put(PMIX_GLOBAL, name, &value), "PMIx_Put");
    insist(pmix.commit(), "PMIx_Commit");
}

/* Runs on libpmix's thread. */
static void fence_ended(pmix_status_t status, void *unused)
{
    (void)unused;
    fence_status = status;
    sem_post(&fence_over);
}

static bool pmix_fence(int64_t deadline, bool shares)
{
    static pmix_info_t collect = {.key = PMIX_COLLECT_DATA, .value = {.type = PMIX_BOOL, .data.flag = true}};
    pmix_status_t status = pmix.fence(NULL, 0, shares ? &collect : NULL, shares, fence_ended, NULL);
    if (status == PMIX_OPERATION_SUCCEEDED)
        return true;
    insist(status, "PMIx_Fence_nb");
    struct timespec until = {deadline / SECOND, deadline % SECOND};
    while (sem_clockwait(&fence_over, CLOCK_MONOTONIC, &until)) {
        in_fence = errno != EINTR;
        if (in_fence)
            return false;
    }
    /* A launcher may have a deadline of its own, or notice that a rank has left. */
    in_fence = fence_status == PMIX_ERR_TIMEOUT;
    if (!in_fence)
        insist(fence_status, "PMIx_Fence_nb");
    return !in_fence;
}

/* The caller frees the value. With 0 seconds, only what this host already has is found. */
static pmix_value_t *fetch(pmix_rank_t rank, const char *key, pmix_data_type_t type, int seconds)
{
    pmix_info_t limit = {.key = PMIX_IMMEDIATE, .value = {.type = PMIX_BOOL, .data.flag = true}};
    if (seconds)
        limit = (pmix_info_t){.key = PMIX_TIMEOUT, .value = {.type = PMIX_INT, .data.integer = seconds}};
    pmix_proc_t owner = self;
    owner.rank = rank;
    pmix_key_t name;
    snprintf(name, sizeof name, "%s%s", type == PMIX_STRING ? KEY_PREFIX : "", key);
    pmix_value_t *value = NULL;
    pmix_status_t status = pmix.get(&owner, name, &limit, 1, &value);
    waited_in_vain |= status == PMIX_ERR_TIMEOUT;
    if (status != PMIX_SUCCESS || !value)
        return NULL;
    if (value->type == type)
        return value;
    free(value);
    return NULL;
}

/* PRRTE finds another host's text only if it may wait, even after a fence that collects. A key that nobody
 * put takes the whole wait, so that is done once. */
static char *pmix_get(int rank, const char *key)
{
    pmix_value_t *value = fetch(rank, key, PMIX_STRING,
                                in_fence         ? 1
                                : waited_in_vain ? 0
                                                 : (int)settings.timeout);
    char *text = value ? value->data.string : NULL;
    free(value);
    return text;
}

static int number_of(pmix_rank_t rank, const char *key)
{
    pmix_value_t *value = fetch(rank, key, PMIX_UINT32, 0);
    int number = value ? (int)MIN(value->data.uint32, INT32_MAX) : -1;
    free(value);
    return number;
}

static void pmix_abort(int status)
{
    pmix.abort(status, "", NULL, 0);
}

static const char *pmix_leave(void)
{
    pmix.finalize(NULL, 0); /* the job's work is done, whatever the answer */
    return NULL;
}

static bool start(struct reason *why)
{
    struct reason loading;
    if (!load_library("libpmix.so.2", symbols, ARRAY_LENGTH(symbols), "", &loading))
        return because(why,
                       "Install libpmix (Debian: libpmix2) or add its folder to LD_LIBRARY_PATH; or use "
                       "srun --mpi=pmi2 or minimpi's mpiexec.",
                       "the launcher offers PMIx, but libpmix cannot be loaded (%s)", loading.cause);

    /* libpmix's thread inherits this mask, so the program's signals go to the program's threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pmix_status_t status = pmix.init(&self, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (status != PMIX_SUCCESS)
        return because(why, "Check that the launcher still runs, and that it suits the libpmix found here.",
                       "the environment offers PMIx, but PMIx_Init gave %s", pmix.error_string(status));
    return true;
}

void pmix_join(void)
{
    struct reason why;
    if (!start(&why))
        launcher_unusable(&why);
    sem_init(&fence_over, 0, 0);
    launcher = (struct launcher){"PMIx",
                                 .rank = (int)self.rank,
                                 .size = number_of(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE),
                                 .appnum = number_of(self.rank, PMIX_APPNUM),
                                 .universe_size = number_of(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE),
                                 .put = pmix_put,
                                 .fence = pmix_fence,
                                 .get = pmix_get,
                                 .abort = pmix_abort,
                                 .leave = pmix_leave};
}
