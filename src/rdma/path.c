#include "rdma/path.h"

#include <string.h>

enum { SAME_NAME = 1, SAME_SUBNET = 2 };

static bool same_subnet(const struct endpoint *a, const struct endpoint *b)
{
    int bits = MIN(MIN(a->subnet_bits, b->subnet_bits), 128), bytes = bits / 8;
    return memcmp(&a->gid, &b->gid, bytes) == 0 &&
           (bits % 8 == 0 || (a->gid.s6_addr[bytes] ^ b->gid.s6_addr[bytes]) >> (8 - bits % 8) == 0);
}

/* Negative if the two cannot talk. Subnets say nothing on routed rails, or on InfiniBand fabrics that keep
 * the default prefix. There the order of the ports is the best guide, unless one host lacks a port. */
static int likeness(const struct endpoint *a, const struct endpoint *b, bool port_missing)
{
    if (a->fabric != b->fabric || !(endpoints_share_cm(a, b) || (a->datagram_qp && b->datagram_qp)))
        return -1;
    return (same_subnet(a, b) ? SAME_SUBNET : 0) +
           (port_missing && a->name_hash == b->name_hash ? SAME_NAME : 0);
}

int paths_find(const struct rdma_address *ours, const struct rdma_address *theirs, bool lower,
               struct path paths[MAX_RAILS])
{
    const struct rdma_address *a = lower ? ours : theirs, *b = lower ? theirs : ours;
    bool port_missing = a->rail_count != b->rail_count, a_taken[MAX_RAILS] = {0}, b_taken[MAX_RAILS] = {0};
    int count = 0;
    for (int wanted = SAME_SUBNET + SAME_NAME; wanted >= 0; wanted--)
        for (unsigned i = 0; i < a->rail_count; i++)
            for (unsigned j = 0; j < b->rail_count && !a_taken[i]; j++)
                if (!b_taken[j] && likeness(&a->endpoints[i], &b->endpoints[j], port_missing) == wanted) {
                    a_taken[i] = b_taken[j] = true;
                    paths[count++] = lower ? (struct path){i, j} : (struct path){j, i};
                }
    return count;
}
