/* cut_off REQUEST ERRNO: once MPI is up, rank 1 fails to send that PMI-1 request. With 0, it is killed. */
#include "check.h"
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

static const char *doomed;
static int error;

/* Takes the place of libc's. */
ssize_t send(int fd, const void *bytes, size_t length, int flags) // NOLINT(readability-inconsistent-*)
{
    if (!doomed || !memmem(bytes, length, doomed, strlen(doomed)))
        return sendto(fd, bytes, length, flags, NULL, 0);
    if (!error)
        raise(SIGKILL);
    errno = error;
    return -1;
}

int main(int count, char **arguments)
{
    test_begin();
    CHECK(count == 3);
    doomed = rank == 1 ? arguments[1] : NULL;
    error = (int)strtol(arguments[2], NULL, 10);
    return MPI_Finalize();
}
