/* The start of a send, and the choice of its protocol. */
#include "core/protocols.h"
#include "util/settings.h"

/* Above this, one copy through mapped memory is worth the handshake. */
#define MAPPED_EAGER_LIMIT (16 * KIB)

static ALWAYS_INLINE bool within_eager_limit(const struct peer *to, const struct buffer *data)
{
    if (unlikely(settings.eager_limit != SETTING_AUTO))
        return data->size <= (size_t)settings.eager_limit;
    return data->size <= to->link->eager_limit &&
           (data->size <= MAPPED_EAGER_LIMIT || !peer_can_map(to, data));
}

/* Runs when the send reaches the front of its queue, so that it sees the credit as it is by then. */
static bool choose_protocol(struct peer *to, struct outgoing *outgoing)
{
    struct request *send = outgoing->request;
    bool small = within_eager_limit(to, &send->data);
    bool affordable = eager_cost(send->data.size) <= to->credit;
    bool (*protocol)(struct peer *, struct outgoing *) = small && affordable ? eager_send : rendezvous_send;

    bool finished = protocol(to, outgoing);
    if (send->started) {
        outgoing->send = protocol;
        self->stall_count[STALL_ALLOWANCE] += small && !affordable;
    }
    return finished;
}

__attribute__((noinline)) static struct request *
send_with_request(const struct endpoint *to, struct peer *peer, struct envelope envelope,
                  const struct buffer *data, bool synchronous, bool committed)
{
    struct request *send = request_new(REQUEST_SEND, to->comm, data);
    send->envelope = envelope;
    send->label = to->label;
    send->destination = to->rank;
    send->peer = peer;
    send->synchronous = synchronous;
    send->started = committed;
    send->outgoing.request = send;
    send->outgoing.send = choose_protocol;
    if (committed)
        outbox_hold_until_flushed(peer, send);
    else
        outbox_add(peer, QUEUE_MESSAGES, &send->outgoing);
    request_release(send);
    return send;
}

ALWAYS_INLINE struct request *send_begin(const struct endpoint *to, const struct buffer *data,
                                         bool synchronous)
{
    struct peer *peer = peer_at(to->comm->peers[to->rank]);
    struct envelope envelope = {to->comm->context + to->lane, to->comm->rank, to->tag};
    bool committed = !synchronous && list_empty(&peer->outbox[QUEUE_MESSAGES]) &&
                     within_eager_limit(peer, data) && eager_cost(data->size) <= peer->credit &&
                     eager_send_whole(peer, &envelope, to->label, data);
    if (likely(committed && !peer->holding))
        return self->sent;
    return send_with_request(to, peer, envelope, data, synchronous, committed);
}
