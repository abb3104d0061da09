/* What the core offers to the layers above. All of it runs under the rank's lock (see rank.h). */
#ifndef CORE_CORE_H
#define CORE_CORE_H

#include "core/job.h"
#include "core/request.h"

/* Where a message goes or comes from: `rank` indexes comm->peers. */
struct endpoint {
    struct comm *comm;
    enum lane lane;
    int rank, tag;
    uint32_t label; /* of a send */
};

/* Sends with no request if that can be done and finished right now. If not, nothing has happened. */
bool send_at_once(const struct endpoint *to, const struct buffer *data);

/* A request holds its communicator and datatype. A synchronous send completes only once it is matched. */
struct request *send_begin(const struct endpoint *to, const struct buffer *data, bool synchronous);
struct request *receive_begin(const struct endpoint *from, const struct buffer *data);

/* Starts an operation made of others, such as a collective. `step` runs now, and then after every poll until
 * it returns true; tasks step in the order begun. It goes as far as it can and never waits; it may begin
 * requests and tasks. While the task is waited for, deadlock reports take it to need every rank of `comm`,
 * and name `label`. */
struct request *task_begin(struct comm *comm, uint32_t label, bool (*step)(struct request *), void *state);

/* Tells waits that a task moved on by means other than packets, so that they keep spinning. */
void task_advanced(void);

/* Polls every channel once, then steps the tasks. */
void progress(void);

/* Makes progress until the request is complete. Other threads may enter the library meanwhile. */
void wait_request(struct request *request);

/* The job that this rank belongs to. */
const struct job *core_job(void);

/* A context that no other communicator in the job has had, or will have. */
uint64_t context_new(void);
enum { WORLD_CONTEXT = 0, SELF_CONTEXT = LANE_COUNT };

#endif
