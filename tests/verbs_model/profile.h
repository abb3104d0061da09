/* The kind of adapter and fabric that a process sees, and the faults it is to meet. */
#ifndef VERBS_MODEL_PROFILE_H
#define VERBS_MODEL_PROFILE_H

enum family { INFINIBAND, ROCE, IWARP };

struct profile {
    enum family family;

    long devices, ports; /* each port is on a network of its own, with the same port of other processes */
    long no_rc;          /* how many of the first devices have no reliable connections */
    long down;           /* how many of the first ports have no link */
    long ip;             /* whether the ports have IP addresses, which librdmacm needs */
    long grh;            /* whether InfiniBand ports insist on a global route */
    long mtu, max_message, max_inline, max_wr, max_sge, max_cqe, max_srq_wr, max_qp, max_mr, read_depth;
    long in_order;    /* whether the bytes of a write are promised to land in order */
    long purges;      /* whether destroying a queue pair takes its completions away */
    long fork_unsafe; /* whether the kernel needs ibv_fork_init */
    long pins;        /* 0 saves memory: keys then follow addresses, not pages */
    long memlock;     /* KiB, even for root; -1 for no limit */

    long seed;
    long loss;        /* percent of datagrams */
    long haste;       /* divides the time for which a request is retried */
    long cm_patience; /* milliseconds until an unanswered rdma_connect gives up */
    long verbose;     /* also explain the refusals that a correct program may meet */

    long fail, lasting; /* the number of the call that fails, and whether later ones do too */
    char call[32];      /* count only calls of this name; by default, all but posts, polls and waits */
    char event[32];     /* an asynchronous event, such as QP_FATAL... */
    long after;         /* ...raised at this work request */
    long rank;          /* the only PMI_RANK that meets `down`, `fail` and `event`; -1 for all */
};

/* From VERBS_MODEL: a profile's name, then any of the fields above, as in "roce,loss=30,max_inline=0". */
struct profile profile_read(void);

#endif
