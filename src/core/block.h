/* The one way in which a rank gives up its CPU. A simulator supplies its own, and switches ranks there. */
#ifndef CORE_BLOCK_H
#define CORE_BLOCK_H

#include <poll.h>
#include <stddef.h>
#include <stdint.h>

enum block { BLOCK_SPIN, BLOCK_YIELD, BLOCK_SLEEP };

/* Passes a moment, lets others run, or sleeps until one of `fds` is ready or the clock reaches `deadline`. It
 * may return early. */
void block(enum block how, struct pollfd *fds, size_t count, int64_t deadline);

#endif
