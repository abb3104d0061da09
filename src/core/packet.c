/* From a channel to a packet's handler. */
#include "core/peer.h"

static_assert(sizeof(struct eager_packet) == PACKET_DATA_AT &&
                  sizeof(struct eager_more_packet) == PACKET_DATA_AT &&
                  sizeof(struct data_packet) == PACKET_DATA_AT,
              "the packets that can be long have their data in one place");

#define PACKET_TEXT(constant, family, name, ...) #name "{" #__VA_ARGS__ "}"
const char packet_layouts[] = PACKET_TABLE(PACKET_TEXT);

#define PACKET_NAME(constant, family, name, ...) family ": " #name,
const char *const packet_names[] = {PACKET_TABLE(PACKET_NAME)};

void bad_packet(const struct peer *from, const char *why)
{
    fatal("a packet from rank %d on %s, over %s, is corrupt: %s.\n"
          "Check that rank for stray writes to memory, and the link between the hosts for errors.",
          from->rank, self->job->host_of(from->rank), from->channel->ops->name, why);
}

struct request *packet_request(const struct peer *from, uint32_t id)
{
    struct request *request = request_find(id);
    if (!request || !request->expecting || request->peer != from)
        bad_packet(from, "it names no transfer in progress");
    return request;
}

#define PACKET_CASE(constant, family, name, ...)                                                             \
    case constant:                                                                                           \
        if (unlikely(size < sizeof(struct name##_packet)))                                                   \
            bad_packet(from, "it is too short for its kind, " #name);                                        \
        on_##name(from, packet, size - sizeof(struct name##_packet));                                        \
        break;

NOINLINE static void deliver_any(struct peer *from, const void *packet, size_t size)
{
    if (unlikely(self->trace) && size >= sizeof(uint32_t))
        trace_packet(TRACE_RECEIVED, from, packet, size);
    from->packets_received++;
    switch (size < sizeof(uint32_t) ? PACKET_KIND_COUNT : *(const uint32_t *)packet) {
        PACKET_TABLE(PACKET_CASE)
    default:
        bad_packet(from, "its kind is unknown");
    }
}

ALWAYS_INLINE bool channel_deliver(int rank, const void *packet, size_t size)
{
    struct peer *from = peer_at(rank);
    bool receives_waited = !list_empty(&self->matching.posted);
    /* The commonest kind is handled within the channel's own loop. */
    if (likely(size >= sizeof(struct eager_packet) && *(const uint32_t *)packet == PACKET_EAGER &&
               !self->trace)) {
        from->packets_received++;
        on_eager(from, packet, size - sizeof(struct eager_packet));
    } else {
        deliver_any(from, packet, size);
    }
    /* If that was the last receive, the next message may as well wait in the channel for its own. */
    if (likely(!list_empty(&self->matching.posted)))
        return true;
    return !receives_waited || from->arriving.receive;
}
