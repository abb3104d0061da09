/* Where a rank listens, and which of a peer's addresses are worth trying. Host names play no part. */
#ifndef TCP_ADDRESSES_H
#define TCP_ADDRESSES_H

#include "core/job.h"
#include "util/report.h"
#include "util/text.h"
#include <errno.h>
#include <ifaddrs.h>
#include <netinet/in.h>

#define MAX_IPS 32

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Whether the last call failed for lack of memory or descriptors, which no network setting cures. */
static inline bool tcp_ran_short(void)
{
    return errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM;
}

/* An IPv4 address is held in its IPv6 form, ::ffff:a.b.c.d. */
struct in6_addr tcp_ip_of(const struct sockaddr *address);
bool tcp_is_loopback(const struct in6_addr *ip);
union socket_address tcp_socket_address(const struct in6_addr *ip, uint16_t port);
void tcp_add_address(struct text *text, const struct in6_addr *ip, uint16_t port);

/* Returns a socket that listens on a port that MINIMPI_TCP_PORTS allows, or -1. */
int tcp_listen(int rank, uint16_t *port, struct reason *why);

/* Publishes the port, and the addresses that MINIMPI_TCP_IFACE allows, the fastest link first. */
bool tcp_publish(const struct ifaddrs *interfaces, uint16_t port, struct address *mine, struct text *names,
                 struct reason *why);

/* Fills `ips` from what a peer published, the most promising first. Returns how many: at least one. */
int tcp_candidates(const struct ifaddrs *interfaces, const struct address *theirs,
                   struct in6_addr ips[MAX_IPS], uint16_t *port);

#endif
