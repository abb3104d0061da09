#include "core/block.h"

#include "util/clock.h"
#include "util/report.h"
#include "util/spin.h"
#include <errno.h>
#include <sched.h>

void block(enum block how, struct pollfd *fds, size_t count, int64_t deadline)
{
    if (how == BLOCK_SPIN)
        spin_pause();
    else if (how == BLOCK_YIELD)
        sched_yield();
    else if (poll(fds, count, milliseconds_until(deadline)) < 0 && errno != EINTR)
        fatal_errno("wait for messages");
}
