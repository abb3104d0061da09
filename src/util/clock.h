#ifndef UTIL_CLOCK_H
#define UTIL_CLOCK_H

#include <stdint.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER INT64_MAX

/* Monotonic nanoseconds. The library's only source of time, so that a simulator can supply its own. */
int64_t clock_now(void);

/* The time left until `deadline` as poll(2) wants it: milliseconds rounded up, or -1 for NEVER. */
static inline int milliseconds_until(int64_t deadline)
{
    if (deadline == NEVER)
        return -1;
    int64_t left = (deadline - clock_now() + MILLISECOND - 1) / MILLISECOND;
    return left < 0 ? 0 : left > INT32_MAX ? INT32_MAX : (int)left;
}

#endif
