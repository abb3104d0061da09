/* Preloaded, this makes a process believe that it may use 64 CPUs. */
#include <sched.h>
#include <string.h>

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *mask)
{
    (void)pid;
    memset(mask, 0, size);
    memset(mask, 0xff, size < 8 ? size : 8);
    return 0;
}
