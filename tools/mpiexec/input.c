#include "input.h"

#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A piece must fit the smallest pipe, which is what Linux gives a user who has many. */
enum { HEADER_BYTES = 12, INPUT_BYTES = PIPE_BUF - HEADER_BYTES };

/* A socket, so that any thread can end it without closing it; and the thread's cue to go on. */
static int to_engine[2], cue[2];

static ssize_t read_input(char *bytes)
{
    ssize_t count;
    while ((count = read(STDIN_FILENO, bytes, INPUT_BYTES)) < 0 && errno == EAGAIN)
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    return count;
}

static void *send_input(void *unused)
{
    /* A job in the background then gets no input, instead of being stopped for asking. */
    sigset_t terminal;
    sigemptyset(&terminal);
    sigaddset(&terminal, SIGTTIN);
    pthread_sigmask(SIG_BLOCK, &terminal, NULL);

    char piece[HEADER_BYTES + INPUT_BYTES], *bytes = piece + HEADER_BYTES;
    for (ssize_t count; read(cue[0], piece, 1) == 1 && (count = read_input(bytes)) > 0;) {
        snprintf(piece, HEADER_BYTES, "%*d", HEADER_BYTES - 1, (int)count);
        piece[HEADER_BYTES - 1] = '\n';
        if (write(to_engine[0], piece, HEADER_BYTES + count) < 0)
            break;
    }
    input_close();
    return unused;
}

int input_open(void)
{
    pthread_t thread;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, to_engine) != 0 || pipe2(cue, O_CLOEXEC) != 0 ||
        (errno = pthread_create(&thread, NULL, send_input, NULL)) != 0)
        quit(STATUS_FAILED, "cannot forward input: %s", strerror(errno));
    pthread_detach(thread);
    return to_engine[1];
}

void input_send_more(void)
{
    dprintf(cue[1], "+");
}

void input_close(void)
{
    shutdown(to_engine[0], SHUT_WR);
}
