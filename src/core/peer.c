#include "core/peer.h"

#include "util/memory.h"

#define PROTOCOL_NAME(constant, name, ops) name,
const char *const protocol_names[] = {PROTOCOL_TABLE(PROTOCOL_NAME)};

COLD struct peer *peer_new(int rank)
{
    struct peer *peer = self->peers[rank] = allocate(1, sizeof *peer);
    peer->rank = rank;
    peer->credit = self->share;
    peer->until_refund = refund_step();
    for (int queue = 0; queue < QUEUE_COUNT; queue++)
        list_init(&peer->outbox[queue]);
    list_init(&peer->backlogged);
    list_init(&peer->unflushed);
    peer->channel = rank == self->job->rank ? self->loopback : self->job->route(rank);
    peer->link = peer->channel->ops->connect(peer->channel, rank);
    return peer;
}

void peer_free(struct peer *peer)
{
    for (int protocol = 0; protocol < PROTOCOL_COUNT; protocol++)
        free(peer->protocol_state[protocol]);
    free(peer);
}
