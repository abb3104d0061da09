#include "core/peer.h"

#include "util/memory.h"

COLD struct peer *peer_new(int rank)
{
    struct peer *peer = self->peers[rank] = allocate(1, sizeof *peer);
    peer->rank = rank;
    peer->credit = self->share;
    for (int queue = 0; queue < QUEUE_COUNT; queue++)
        list_init(&peer->outbox[queue]);
    list_init(&peer->backlogged);
    list_init(&peer->unflushed);
    peer->channel = rank == self->job->rank ? self->loopback : self->job->route(rank);
    peer->link = peer->channel->ops->connect(peer->channel, rank);
    return peer;
}
