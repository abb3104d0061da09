#include "rdma/service.h"

#include "rdma/connection.h"
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static pthread_t service;
static atomic_bool running;
static int wake_fd = -1;

bool start_thread(pthread_t *thread, void *(*run)(void *), const char *name)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error)
        pthread_setname_np(*thread, name);
    return (errno = error) == 0;
}

void wake_service(void)
{
    eventfd_write(wake_fd, 1);
}

void wake_rank(void)
{
    /* In this order, the reverse of arm's: it clears the descriptor, and then looks at the flag. */
    rdma.attention = true;
    eventfd_write(rdma.wake_fd, 1);
}

static void serve_device(struct rail *rail)
{
    struct ibv_async_event event;
    while (verbs.get_async_event(rail->context, &event) == 0) {
        failure_take_event(rail, &event);
        verbs.ack_async_event(&event);
    }
}

static void *serve(void *unused)
{
    struct pollfd sources[2 + 2 * MAX_RAILS] = {{wake_fd, POLLIN, 0}, {cm_fd(), POLLIN, 0}};
    struct pollfd *devices = sources + 2, *datagrams = devices + rdma.rail_count;
    for (int i = 0; i < rdma.rail_count; i++) {
        devices[i] = (struct pollfd){rdma.rails[i].context->async_fd, POLLIN, 0};
        datagrams[i] = (struct pollfd){direct_fd(&rdma.rails[i]), POLLIN, 0};
    }
    for (int64_t deadline = NEVER; running;) {
        poll(sources, 2 + 2 * rdma.rail_count, milliseconds_until(deadline));
        if (sources[0].revents)
            eventfd_read(wake_fd, &(eventfd_t){0});
        pthread_mutex_lock(&connection_lock);
        if (sources[1].revents)
            cm_serve();
        for (int i = 0; i < rdma.rail_count; i++) {
            if (devices[i].revents)
                serve_device(&rdma.rails[i]);
            if (devices[i].revents & ~POLLIN) {
                rail_failed(&rdma.rails[i], "it is gone");
                devices[i].fd = datagrams[i].fd = -1;
            } else if (datagrams[i].revents) {
                direct_serve(&rdma.rails[i]);
            }
        }
        deadline = connections_run_timers();
        pthread_mutex_unlock(&connection_lock);
    }
    return unused;
}

bool service_start(struct reason *why)
{
    running = true;
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd >= 0 && start_thread(&service, serve, "minimpi-rdma"))
        return true;
    running = false;
    return because(why, "Raise ulimit -u and ulimit -n.", "cannot start a thread: %s", strerror(errno));
}

void service_stop(void)
{
    if (atomic_exchange(&running, false)) {
        wake_service();
        pthread_join(service, NULL);
    }
    if (wake_fd >= 0)
        close(wake_fd);
    wake_fd = -1;
}
