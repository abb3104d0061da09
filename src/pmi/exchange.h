/* How ranks share records through the launcher. */
#ifndef PMI_EXCHANGE_H
#define PMI_EXCHANGE_H

#include "util/base.h"

/* One record from each rank, fetched when first needed. */
struct shelf {
    const char *key;
    char **records; /* by rank */
};

/* Publishes this rank's record, which the shelf now owns. */
void shelf_publish(struct shelf *shelf, char *record);

/* NULL if the rank published none, or the launcher is gone. */
const char *shelf_get(struct shelf *shelf, int rank);

/* Every rank's record, for the one rank that judges. */
char *const *shelf_get_all(struct shelf *shelf);

void shelf_clear(struct shelf *shelf);

/* A fence that ends the job after MINIMPI_TIMEOUT, naming the ranks that have not published to `awaited` if
 * the launcher lets us see that. `awaited` may be NULL. */
void exchange_fence(const struct shelf *awaited);

/* The fence after MPI_Finalize's barrier. No channel watches the peers any more, so it has a deadline too. */
void exchange_last_fence(void);

#endif
