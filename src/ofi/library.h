/* libfabric, loaded on demand, and kept from changing the process. */
#ifndef OFI_LIBRARY_H
#define OFI_LIBRARY_H

#include "util/report.h"
#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <signal.h>

/* The longest message that we send: 16 KiB and the headers. */
#define OFI_MESSAGE_SIZE 16640

/* The rest of the interface is inline. */
extern struct libfabric {
    __typeof__(fi_version) *version;
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
} libfabric;

bool ofi_load(struct reason *why);

struct process_state {
    struct sigaction actions[NSIG];
    sigset_t mask;
    unsigned variables_set;
};

/* Loading the library and starting a provider go between these two. */
void ofi_shield_process(struct process_state *saved, int ranks);
void ofi_restore_process(const struct process_state *saved);

#endif
