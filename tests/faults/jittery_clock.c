/* Preloaded into a rank: its clock jumps a little at every reading, so that its neighbours seem now near and
 * now distant on any machine. */
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

int clock_gettime(clockid_t clock,
                  struct timespec *time) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    static int (*real)(clockid_t, struct timespec *);
    static long long ahead;
    if (!real)
        *(void **)&real = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, time);
    long long nanoseconds = time->tv_nsec + (ahead += random() % 1000);
    time->tv_sec += nanoseconds / 1000000000;
    time->tv_nsec = nanoseconds % 1000000000;
    return result;
}
