/* Eager frames by RDMA write. A rank lends rings to its busiest peers and polls them, which is quicker than a
 * completion. ring.c draws the protocol. */
#ifndef RDMA_RING_H
#define RDMA_RING_H

#include "rdma/rdma.h"
#include <string.h>

void rings_open(void);
bool rings_poll(void);

/* A send has come from the peer. Takes the frames before it out of the ring, or thinks of lending one. */
void ring_before_send(struct peer *peer, const union news *news);

void ring_take_signals(struct peer *peer, const union news *news);

/* Takes all rings back. Returns when to look again at those that may still be written. */
int64_t rings_before_sleep(void);

static inline uint8_t ring_lap(unsigned frames)
{
    return frames / RING_SLOTS + 1;
}

/* Of the whole frame except the checksum itself. Every step can be undone, so one wrong word always shows. */
static inline uint64_t frame_checksum(const char *frame, const struct trailer *trailer, union news news)
{
    uint64_t sum = news.word, word;
    for (; frame < (const char *)trailer; frame += sizeof word) {
        memcpy(&word, frame, sizeof word);
        sum *= UINT64_C(0x9e3779b97f4a7c15);
        sum = (sum ^ sum >> 32) + word;
    }
    return sum;
}

#endif
