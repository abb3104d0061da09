/* The packets' structures and handlers, and the data that they carry. */
#ifndef CORE_PACKET_H
#define CORE_PACKET_H

#include "core/envelope.h"
#include "core/tables.h"
#include "type/buffer.h"

struct peer;
struct request;

/* A row of the packet table defines the constant, struct NAME_packet (whose `data` is whatever follows the
 * fields), and the prototype of its handler, on_NAME(). */
// clang-format off
#define PACKET_KIND(constant, family, name, ...) constant,
enum packet_kind { PACKET_TABLE(PACKET_KIND) PACKET_KIND_COUNT };

#define PACKET_DECLARATIONS(constant, family, name, ...)                                                             \
    struct name##_packet { uint32_t kind; __VA_ARGS__ unsigned char data[]; };                               \
    void on_##name(struct peer *from, const struct name##_packet *packet, size_t data_size);
PACKET_TABLE(PACKET_DECLARATIONS)
// clang-format on

/* "rendezvous: offer" */
extern const char *const packet_names[PACKET_KIND_COUNT];

/* The table as text, for the fingerprint. */
extern const char packet_layouts[];

/* Ends the job over a packet that no correct peer sends. */
COLD _Noreturn void bad_packet(const struct peer *from, const char *why);

/* The request that a packet names, which must be expecting bytes from or for that peer. */
struct request *packet_request(const struct peer *from, uint32_t id);

/* What lies past the end of the buffer is dropped. */
static ALWAYS_INLINE void payload_read(const struct buffer *to, uint64_t offset, const void *payload,
                                       size_t size)
{
    if (unlikely(offset + size > to->size)) {
        if (offset >= to->size)
            return;
        size = to->size - (size_t)offset;
    }
    buffer_write(to, offset, payload, size);
}

#endif
