/* The service thread, which answers handshakes and hears the devices' events while the rank computes. */
#ifndef RDMA_SERVICE_H
#define RDMA_SERVICE_H

#include "util/report.h"
#include <pthread.h>

bool service_start(struct reason *why);
void service_stop(void);

void wake_service(void);

/* Makes the rank's next poll look at what other threads have left, and ends its sleep. Frees no memory. */
void wake_rank(void);

/* Starts a thread that takes none of the program's signals. False with errno on failure. */
bool start_thread(pthread_t *thread, void *(*run)(void *), const char *name);

#endif
