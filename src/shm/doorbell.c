/* Sleeping and waking. A rank's doorbell is a datagram socket, since a futex cannot be waited on beside the
 * other channels' descriptors. A stray datagram only causes a needless look. */
#include "shm/shm.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

void fence_heavy(const struct shm *shm)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (shm->fences_remotely && !membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED))
        fatal_errno("order memory with membarrier, which worked at start-up");
}

void doorbell_open(struct shm *shm)
{
    struct mailbox *mailbox = shm->mailbox;
    struct sockaddr any = {.sa_family = AF_UNIX}; /* bound with no name, it gets a free abstract one */
    socklen_t size = sizeof mailbox->doorbell;
    shm->doorbell = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (shm->doorbell < 0 || bind(shm->doorbell, &any, sizeof any.sa_family) != 0 ||
        getsockname(shm->doorbell, (struct sockaddr *)&mailbox->doorbell, &size) != 0)
        fatal_errno("create the socket that wakes this rank");
    mailbox->doorbell_size = size;
    shm->next_roll_call = clock_now() + SECOND;

    shm->fences_remotely = membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
    atomic_store_explicit(&mailbox->fences_remotely, shm->fences_remotely, memory_order_relaxed);
}

/* Some launchers let a job go on when a rank exits with status 0. Its doorbell goes with it. */
static void call_roll(const struct shm *shm)
{
    int caller = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (caller < 0)
        return;
    for (int index = 0; index < shm->count; index++) {
        const struct mailbox *mailbox = &shm->mailboxes[index];
        socklen_t size = mailbox->doorbell_size;
        if (size && connect(caller, (const struct sockaddr *)&mailbox->doorbell, size) != 0 &&
            errno == ECONNREFUSED)
            fatal("shm: rank %d on this host has ended without finishing MPI_Finalize.\n"
                  "Look for an error from it, or for a way in which it exits early.",
                  shm->ranks[index]);
    }
    close(caller);
}

bool doorbell_arm(struct channel *channel, struct alarm *alarm)
{
    struct shm *shm = shm_of(channel);
    int64_t now = clock_now();
    if (now >= shm->next_roll_call) {
        call_roll(shm);
        shm->next_roll_call = now + SECOND;
    }
    for (int stale = 0; stale < 64 && recv(shm->doorbell, &(char){0}, 1, 0) >= 0; stale++)
        continue;
    /* Release, paired with the exchange in doorbell_ring(), which then sees our doorbell's name. */
    atomic_store_explicit(&shm->mailbox->sleep, shm->wants_room ? ASLEEP_WANTING_ROOM : ASLEEP,
                          memory_order_release);
    shm->wants_room = false;
    /* Paired with fence_light(): either the core's next poll sees what a peer stored, or the peer sees this.
     */
    fence_heavy(shm);
    *alarm = (struct alarm){shm->doorbell, shm->next_roll_call};
    return true;
}

/* False if there was no room for the datagram. */
static bool send_ring(int from, const struct mailbox *to)
{
    /* A refusal means that the rank is gone, and the launcher will say why. */
    if (TEMP_FAILURE_RETRY(sendto(from, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL,
                                  (const struct sockaddr *)&to->doorbell, to->doorbell_size)) == 1 ||
        errno == ECONNREFUSED)
        return true;
    if (errno != EAGAIN)
        fatal_errno("wake another rank on this host");
    return false;
}

COLD void doorbell_ring(struct shm *shm, struct mailbox *mailbox)
{
    if (atomic_exchange_explicit(&mailbox->sleep, AWAKE, memory_order_acq_rel) == AWAKE)
        return;
    shm->counters[SHM_DOORBELLS].value++;
    if (send_ring(shm->doorbell, mailbox))
        return;
    /* Unread datagrams count against their sender, so try from a new socket. If that has no room either, the
     * sleeper's queue is full, which wakes it just as well. */
    int fresh = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fresh < 0)
        fatal_errno("wake another rank on this host");
    send_ring(fresh, mailbox);
    close(fresh);
}

void doorbell_wake(struct channel *channel, int peer)
{
    struct shm *shm = shm_of(channel);
    struct mailbox *mailbox = &shm->mailboxes[shm->index_of[peer]];
    fence_light(shm, mailbox);
    if (unlikely(atomic_load_explicit(&mailbox->sleep, memory_order_relaxed) != AWAKE))
        doorbell_ring(shm, mailbox);
}
