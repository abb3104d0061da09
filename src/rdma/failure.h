/* Ends the job when a peer or a device is lost. The service thread leaves that to the rank's next poll. */
#ifndef RDMA_FAILURE_H
#define RDMA_FAILURE_H

#include "rdma/rail.h"

#define CHECK_THE_PEER "Look in that rank's output for an earlier error, then check its host and the link."
#define CHECK_THE_FABRIC                                                                                     \
    "Check the link, and that the rank still runs. If the hosts have several RDMA networks, set "            \
    "MINIMPI_RDMA_DEVICES or MINIMPI_RDMA_GID to one that they share."

struct connection;

/* For the service thread. */
void connection_failed(struct connection *connection); /* because of its `trouble` */
void rail_failed(const struct rail *rail, const char *cause);
void failure_take_event(struct rail *rail, const struct ibv_async_event *event);

/* For the rank's thread: reports what the service thread has met, if anything. */
void failure_check(void);

/* Names the port, both GIDs and the peer. With -1 for `rank`, it concerns all of the rail's peers. */
COLD _Noreturn void failure_report(const struct rail *rail, int rank, const struct reason *why);

#endif
