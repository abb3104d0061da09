/* Which ports to use, and with which GID. */
#ifndef RDMA_PORT_H
#define RDMA_PORT_H

#include "rdma/library.h"
#include "rdma/wire.h"

struct port {
    struct ibv_device *device;
    uint8_t number;
    char name[IBV_SYSFS_NAME_MAX + 4]; /* "mlx5_0:1" */
    struct ibv_device_attr limits;
    uint32_t max_message, max_inline;
    int gid_index;
    int preference; /* the higher, the better */
    struct endpoint endpoint;
};

/* The usable ports of `devices` (which may be NULL), best first, to be freed. Sets `why` if `count` is 0. */
struct port *ports_find(struct ibv_device **devices, int *count, struct reason *why);

const char *fabric_name(enum fabric fabric);

/* Writes "GID ::ffff:192.0.2.1", with the LID if there is one. */
struct endpoint_text {
    char chars[INET6_ADDRSTRLEN + 24];
};
struct endpoint_text endpoint_text(const struct endpoint *endpoint);

#endif
