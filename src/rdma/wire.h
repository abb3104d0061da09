/* Everything that crosses between ranks. After a change here, raise RDMA_WIRE_VERSION. */
#ifndef RDMA_WIRE_H
#define RDMA_WIRE_H

#include "core/job.h"
#include <netinet/in.h>

#define RDMA_WIRE_VERSION 2
#define MAX_RAILS 8

/* From worst to best. Two ports can talk only if theirs are equal. */
enum fabric {
    FABRIC_ROCE_V1,
    FABRIC_ROCE_LINK_LOCAL,
    FABRIC_IWARP,
    FABRIC_ROCE_IPV6,
    FABRIC_ROCE_IPV4,
    FABRIC_INFINIBAND
};

union ip_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* How one port is reached. */
struct endpoint {
    struct in6_addr gid;
    union ip_address listener; /* for librdmacm; of family 0 if there is none */
    uint32_t datagram_qp;      /* for direct connects; 0 if there is none */
    uint32_t name_hash;        /* of the port's name */
    uint16_t lid;
    uint8_t subnet_bits; /* how much of the GID names the subnet */
    uint8_t fabric, mtu, read_depth, needs_grh, unused[5];
};

/* What a rank publishes at wire-up, cut short after its last rail. */
struct rdma_address {
    uint64_t mailbox;    /* where its struct mailbox is */
    uint32_t frame_size; /* of its receive buffers */
    uint32_t max_transfer;
    uint32_t window; /* the credits that each peer starts with */
    uint32_t rail_count;
    struct endpoint endpoints[MAX_RAILS];
};

/* Asks for a connection, or agrees to one. It fits the 56 bytes that librdmacm carries. */
struct hello {
    unsigned char token[TOKEN_SIZE];
    uint32_t from, to;    /* ranks */
    uint32_t attempt;     /* a later one replaces an earlier; an answer repeats the request's */
    uint32_t mailbox_key; /* on the first path */
    uint8_t version, path, read_depth, is_answer;
};

/* A hello without librdmacm. */
struct datagram {
    struct hello hello;
    struct endpoint from;
    uint32_t qp, first_psn;
};

/* One work request carries one frame: any number of the core's packets, each padded to 8, then a trailer.
 *
 *     | packet | rank or checksum | news |
 *     | size | packet | size | packet | ... | rank or checksum | news |      with SIGNAL_PREFIXED
 */
typedef uint64_t packet_prefix;

enum signal {
    SIGNAL_FREE = 1,       /* this frame took no credit */
    SIGNAL_RING_OFFER = 2, /* write small frames into my ring number `ring` */
    SIGNAL_IN_ORDER = 4,   /* with an offer: my device places bytes in order, so skip the checksum */
    SIGNAL_RING_CLOSE = 8, /* stop writing into my ring */
    SIGNAL_RING_LEFT = 16, /* I have stopped writing into yours */
    SIGNAL_GREETING = 32,  /* ends the handshake, and has no sequence number */
    SIGNAL_PREFIXED = 64   /* each packet follows its size; set in any frame with another signal */
};

union news {
    struct {
        uint16_t size;    /* of all before the trailer, but for the padding of a packet without prefix */
        uint8_t sequence; /* orders the frames of both routes */
        uint8_t credits;  /* receive buffers given back */
        uint8_t slots;    /* ring slots given back */
        uint8_t signals;
        uint8_t ring;
        uint8_t lap; /* in a ring: the frame's last byte, which the receiver polls */
    };
    uint64_t word;
};

struct trailer {
    union {
        uint64_t rank;     /* of the sender, in a send */
        uint64_t checksum; /* in a ring */
    };
    union news news;
};

static inline size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

/* Frames that only give credits or slots back need no credit. Each gives back at least half of one kind, so
 * no more than two for each kind can be on their way. */
#define SPARE_RECEIVES 4

#define RING_SLOTS 64
#define SLOT_SIZE (1024 + 64)
#define SLOT_ROOM (SLOT_SIZE - sizeof(struct trailer))
#define MAX_RINGS 16
#define CLOSE_COUNTS 2048

/* A frame ends where its slot does, so that the trailer is always in the same place. */
struct slot {
    _Alignas(64) char packets[SLOT_ROOM];
    struct trailer trailer;
};

/* The memory that peers write into. */
struct mailbox {
    /* By rank: how often that peer has closed a ring to us. Ranks that share a count only lose speed. */
    volatile uint8_t closes[CLOSE_COUNTS];
    uint8_t close_sources[MAX_RINGS]; /* by ring: what we write into its peer's `closes` */
    struct slot rings[][RING_SLOTS];
};

/* The descriptor of exposed memory. */
struct exposed {
    uint64_t address, size;
    uint32_t path_count, writable;
    uint32_t keys[MAX_RAILS];
};

#endif
