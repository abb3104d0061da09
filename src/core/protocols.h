/* What the protocols' files offer to each other, and to send.c, which chooses among them. */
#ifndef CORE_PROTOCOLS_H
#define CORE_PROTOCOLS_H

#include "core/peer.h"

/* eager.c */

/* What an eager message takes from its sender's share of the allowance: its size and our record of it. */
static inline int64_t eager_cost(uint64_t size)
{
    return (int64_t)size + 256;
}

/* Sends the whole message as one packet, if the channel has room for it now. */
bool eager_send_whole(struct peer *to, const struct envelope *envelope, uint32_t label,
                      const struct buffer *data);

/* These two are `send` functions for a request's struct outgoing. */
bool eager_send(struct peer *to, struct outgoing *outgoing);
bool rendezvous_send(struct peer *to, struct outgoing *outgoing);

/* Frees what an unexpected message took from its sender's share, if it was eager and will never be received.
 */
void eager_forget(struct message *message);

/* rendezvous.c */

/* Part of a matched message, between our request and one of the peer's. */
struct range {
    struct request *request;
    uint32_t remote_id;
    uint64_t offset, size;
};

/* Asks the sender to move a range: into `region`, or with NULL in packets. */
void rendezvous_ask(const struct range *range, const struct region *region);

/* Tells the peer that `size` more bytes of its request need nothing further from it. */
void rendezvous_tell_moved(struct request *ours, uint32_t remote_id, uint64_t size);

/* direct.c: gets a receive's range, or puts a send's. */
void direct_begin(const struct range *range, const void *descriptor, size_t descriptor_size);
void direct_retry_all(void);

/* stream.c: sends a range in packets. */
void stream_begin(const struct range *range);

#endif
