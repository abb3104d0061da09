/* Passes the node's file from its first rank to the others over an abstract Unix socket, which leaves nothing
 * in any file system and works across pid namespaces. Any user can connect to such a socket, so both ends
 * check who the other is. */
#include "shm/shm.h"

#include "util/settings.h"
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

struct meeting {
    struct shm *shm;
    int socket;
    struct sockaddr_un name;
    socklen_t name_size;
    int64_t deadline;
};

union attachment {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static bool is_our_user(int connection)
{
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 &&
           credentials.uid == geteuid();
}

static void check_deadline(const struct meeting *meeting)
{
    if (clock_now() >= meeting->deadline)
        fatal("shm: the %d ranks on this host did not all meet within %" PRId64 " s.\n"
              "Look for an earlier error from one of them, or raise MINIMPI_TIMEOUT.",
              meeting->shm->count, settings.timeout);
}

static void await_input(const struct meeting *meeting)
{
    struct pollfd input = {.fd = meeting->socket, .events = POLLIN};
    while (poll(&input, 1, milliseconds_until(meeting->deadline)) <= 0)
        check_deadline(meeting);
}

/* `note` is the reason if there is no file. */
static bool send_note(int connection, struct reason *note, int file)
{
    union attachment attachment = {
        .header = {.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&attachment.header), &file, sizeof file);
    struct msghdr message = {.msg_iov = &(struct iovec){note, sizeof *note},
                             .msg_iovlen = 1,
                             .msg_control = file < 0 ? NULL : &attachment,
                             .msg_controllen = file < 0 ? 0 : sizeof attachment};
    return TEMP_FAILURE_RETRY(sendmsg(connection, &message, MSG_NOSIGNAL)) == sizeof *note;
}

static void give(struct meeting *meeting, const struct reason *why)
{
    struct shm *shm = meeting->shm;
    if (bind(meeting->socket, (struct sockaddr *)&meeting->name, meeting->name_size) != 0 ||
        listen(meeting->socket, MAX_NODE_RANKS) != 0)
        fatal_errno("offer shared memory to the other ranks on this host");
    struct reason note = shm->file < 0 ? *why : (struct reason){0};
    for (int served = 1; served < shm->count; check_deadline(meeting)) {
        await_input(meeting);
        int connection = TEMP_FAILURE_RETRY(accept4(meeting->socket, NULL, NULL, SOCK_CLOEXEC));
        if (connection < 0)
            fatal_errno("accept another rank on this host");
        if (is_our_user(connection)) {
            if (!send_note(connection, &note, shm->file))
                fatal_errno("pass shared memory to another rank on this host");
            served++;
        }
        close(connection);
    }
}

static void take(struct meeting *meeting, struct reason *why)
{
    struct shm *shm = meeting->shm;
    /* The first rank may not be listening yet. */
    for (long pause = 20 * MICROSECOND;
         connect(meeting->socket, (struct sockaddr *)&meeting->name, meeting->name_size) != 0;
         pause = MIN(2 * pause, 10 * MILLISECOND)) {
        if (errno != ECONNREFUSED && errno != EINTR)
            fatal_errno("reach rank %d for this host's shared memory", shm->ranks[0]);
        check_deadline(meeting);
        nanosleep(&(struct timespec){.tv_nsec = pause}, NULL);
    }
    await_input(meeting);

    struct reason note;
    union attachment attachment;
    struct msghdr message = {.msg_iov = &(struct iovec){&note, sizeof note},
                             .msg_iovlen = 1,
                             .msg_control = &attachment,
                             .msg_controllen = sizeof attachment};
    if (!is_our_user(meeting->socket) ||
        TEMP_FAILURE_RETRY(recvmsg(meeting->socket, &message, MSG_CMSG_CLOEXEC)) != sizeof note)
        fatal("shm: rank %d did not pass this host's shared memory on.\nLook for an earlier error from it.",
              shm->ranks[0]);
    if (message.msg_flags & MSG_CTRUNC) {
        errno = EMFILE;
        fatal_errno("take this host's shared memory from rank %d", shm->ranks[0]);
    }
    if (CMSG_FIRSTHDR(&message))
        memcpy(&shm->file, CMSG_DATA(&attachment.header), sizeof shm->file);
    else
        *why = note;
}

bool handoff(struct shm *shm, struct reason *why)
{
    struct meeting meeting = {
        .shm = shm,
        .socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0),
        .name.sun_family = AF_UNIX,
        .deadline = clock_now() + settings.timeout * SECOND,
    };
    if (meeting.socket < 0)
        fatal_errno("create a socket for meeting the other ranks on this host");
    meeting.name_size = offsetof(struct sockaddr_un, sun_path) + 1 +
                        snprintf(meeting.name.sun_path + 1, sizeof meeting.name.sun_path - 1,
                                 "minimpi-%016" PRIx64 "-%d", shm->job->id, shm->ranks[0]);
    if (shm->index == 0)
        give(&meeting, why);
    else
        take(&meeting, why);
    close(meeting.socket);
    return shm->file >= 0;
}
