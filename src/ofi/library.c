#include "ofi/library.h"

#include "util/load.h"
#include <stdio.h>
#include <stdlib.h>

struct libfabric libfabric;

bool ofi_load(struct reason *why)
{
    /* FABRIC_1.3 is the layout of release 1.9. Later ones only append fields, and we use none of those. */
    static const struct symbol symbols[] = {
        {"fi_version", "FABRIC_1.0", &libfabric.version, false},
        {"fi_getinfo", "FABRIC_1.3", &libfabric.getinfo, false},
        {"fi_dupinfo", "FABRIC_1.3", &libfabric.dupinfo, false},
        {"fi_freeinfo", "FABRIC_1.3", &libfabric.freeinfo, false},
        {"fi_fabric", "FABRIC_1.1", &libfabric.fabric, false},
        {"fi_strerror", "FABRIC_1.0", &libfabric.strerror, false},
    };
    return load_library("libfabric.so.1", symbols, ARRAY_LENGTH(symbols),
                        "Install libfabric 1.9 or later, or add its folder to LD_LIBRARY_PATH.", why);
}

static char universe_size[16], message_size[16];

/* These have no other switch. A value that the user has set stands. */
static const struct {
    const char *name, *value;
} variables[] = {
    {"FI_UNIVERSE_SIZE", universe_size}, /* queues are sized by it, and the default overflows some devices */
    {"FI_OFI_RXM_BUFFER_SIZE", message_size}, /* or it would cut our longest messages in two */
    /* Otherwise verbs has credits, which a rank grants only while it calls the provider. Even a first send
     * would be refused while its receiver computes or sleeps, just as if that were out of reach. */
    {"FI_OFI_RXM_USE_SRX", "1"},
    {"FI_MR_CACHE_MONITOR", "disabled"}, /* the default one patches munmap, brk and their kin */
    {"FI_MR_CACHE_MAX_COUNT", "0"},
    {"IPATH_NO_BACKTRACE", "1"}, /* the PSM libraries catch fatal signals and pin the process */
    {"IPATH_NO_CPUAFFINITY", "1"},
    {"HFI_NO_CPUAFFINITY", "1"},
};

void ofi_shield_process(struct process_state *saved, int ranks)
{
    snprintf(universe_size, sizeof universe_size, "%d", ranks);
    snprintf(message_size, sizeof message_size, "%d", OFI_MESSAGE_SIZE);
    *saved = (struct process_state){0};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved->mask); /* so a provider's threads take none of the signals */
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &saved->actions[number]);
    for (size_t i = 0; i < ARRAY_LENGTH(variables); i++)
        if (!getenv(variables[i].name) && setenv(variables[i].name, variables[i].value, false) == 0)
            saved->variables_set |= 1U << i;
}

void ofi_restore_process(const struct process_state *saved)
{
    for (size_t i = 0; i < ARRAY_LENGTH(variables); i++)
        if (saved->variables_set & 1U << i)
            unsetenv(variables[i].name);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != saved->actions[number].sa_handler)
            sigaction(number, &saved->actions[number], NULL);
    }
    pthread_sigmask(SIG_SETMASK, &saved->mask, NULL);
}
