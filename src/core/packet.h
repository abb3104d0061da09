/* Every packet that the core sends. Each protocol's file draws its exchange. */
#ifndef CORE_PACKET_H
#define CORE_PACKET_H

#include "core/envelope.h"
#include "type/buffer.h"
#include "util/copy.h"

struct peer;
struct request;

/* The packet table, one row for each: kind, name, and the fields that follow `uint32_t kind`. A row defines
 * the constant, struct NAME_packet (whose `data` is whatever follows the fields), and the prototype of its
 * handler, on_NAME(). The table's text is part of the fingerprint. Keep fields aligned without padding. */
// clang-format off
#define PACKET_TABLE(ROW)                                                                                    \
    ROW(PACKET_EAGER,       eager,       uint32_t label; struct envelope envelope;)                          \
    ROW(PACKET_EAGER_FIRST, eager_first, uint32_t label; struct envelope envelope; uint64_t size;            \
                                         uint32_t send_id; uint32_t synchronous;)                            \
    ROW(PACKET_EAGER_MORE,  eager_more,  uint32_t unused[5];)                                                \
    ROW(PACKET_CREDIT,      credit,      uint32_t amount;)                                                   \
    ROW(PACKET_OFFER,       offer,       uint32_t label; struct envelope envelope; uint64_t size;            \
                                         uint32_t send_id; uint32_t can_put;)                                \
    ROW(PACKET_ASK,         ask,         uint32_t send_id; uint64_t offset; uint64_t size;                   \
                                         uint32_t receive_id; uint32_t exposed;)                             \
    ROW(PACKET_DATA,        data,        uint32_t receive_id; uint64_t offset; uint64_t unused;)             \
    ROW(PACKET_MOVED,       moved,       uint32_t request_id; uint64_t size;)                                \
    ROW(PACKET_CANCEL,      cancel,      uint32_t send_id;)                                                  \
    ROW(PACKET_CANCELLED,   cancelled,   uint32_t send_id;)                                                  \
    ROW(PACKET_PROBE,       probe,       uint32_t unused;)                                                   \
    ROW(PACKET_QUERY,       query,       uint32_t stage;)                                                    \
    ROW(PACKET_ANSWER,      answer,      uint32_t backlogged; uint64_t events; int64_t balance;)

#define PACKET_KIND(constant, name, ...) constant,
enum packet_kind { PACKET_TABLE(PACKET_KIND) PACKET_KIND_COUNT };

#define PACKET_DECLARATIONS(constant, name, ...)                                                             \
    struct name##_packet { uint32_t kind; __VA_ARGS__ unsigned char data[]; };                               \
    void on_##name(struct peer *from, const struct name##_packet *packet, size_t data_size);
PACKET_TABLE(PACKET_DECLARATIONS)
// clang-format on

/* The table as text. */
extern const char packet_layouts[];

/* Ends the job over a packet that no correct peer sends. */
COLD _Noreturn void bad_packet(const struct peer *from, const char *why);

/* The request that a packet names, which must be expecting bytes from or for that peer. */
struct request *packet_request(const struct peer *from, uint32_t id);

static ALWAYS_INLINE void payload_write(void *payload, const struct buffer *from, size_t offset, size_t size)
{
    if (unlikely(from->layout))
        type_pack(from->layout, from->base, offset, payload, size);
    else if (size)
        copy_bytes(payload, from->base + offset, size);
}

/* What lies past the end of the buffer is dropped. */
static ALWAYS_INLINE void payload_read(const struct buffer *to, uint64_t offset, const void *payload,
                                       size_t size)
{
    if (unlikely(offset >= to->size))
        return;
    size = MIN(size, to->size - (size_t)offset);
    if (unlikely(to->layout))
        type_unpack(to->layout, to->base, offset, payload, size);
    else
        copy_bytes(to->base + offset, payload, size);
}

#endif
