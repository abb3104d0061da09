/* Decides which host runs each rank. */
#include "job.h"

#include <search.h>
#include <string.h>
#include <strings.h>

/* All that the lists say about one name. */
struct machine {
    const struct host *host;
    int ranks;
    const struct hosts *list; /* the last list that named it; the fields below are by that list */
    int64_t slots, max_slots;
};

struct turn {
    struct machine *machine;
    int slots;
};

/* Goes round a list of hosts. Programs that share a list go on where the last one stopped. */
struct dealer {
    struct turn *turns;
    size_t count, next;
    size_t kept; /* turns of this round that will come again: those whose machine is not full */
    int dealt;   /* in the current turn */
    int64_t slots;
};

static int compare_machines(const void *a, const void *b)
{
    return strcasecmp(((const struct machine *)a)->host->name, ((const struct machine *)b)->host->name);
}

static struct dealer make_dealer(const struct job *job, const struct hosts *list, void **machines)
{
    struct dealer dealer = {.turns = pool_allocate(list->count, sizeof(struct turn))};
    for (size_t i = 0; i < list->count; i++) {
        const struct host *host = &list->at[i];
        struct machine *machine = pool_allocate(1, sizeof *machine);
        machine->host = host;
        struct machine **found = tsearch(machine, machines, compare_machines);
        if (!found)
            quit(STATUS_FAILED, "out of memory");
        machine = *found;

        bool repeated = machine->list == list;
        if (!repeated)
            *machine = (struct machine){machine->host, machine->ranks, list, 0, 0};
        machine->max_slots += host->max_slots ? host->max_slots : MAX_JOB_RANKS;
        if (repeated && job->per_host)
            continue;
        int slots = job->per_host ? job->per_host : host->slots;
        machine->slots += slots;
        dealer.slots += slots;
        if (!repeated || !job->by_host)
            dealer.turns[dealer.count++] = (struct turn){machine, job->by_host ? 1 : slots};
    }
    return dealer;
}

/* The machine for the next rank, or NULL if all have reached their max_slots. */
static struct machine *deal(struct dealer *dealer, bool within_slots)
{
    while (dealer->count) {
        struct turn *turn = &dealer->turns[dealer->next];
        struct machine *machine = turn->machine;
        bool full =
            machine->ranks >= machine->max_slots || (within_slots && machine->ranks >= machine->slots);
        if (!full && dealer->dealt < turn->slots) {
            dealer->dealt++;
            machine->ranks++;
            return machine;
        }
        if (!full)
            dealer->turns[dealer->kept++] = *turn;
        dealer->dealt = 0;
        if (++dealer->next == dealer->count) {
            dealer->count = dealer->kept;
            dealer->next = dealer->kept = 0;
        }
    }
    return NULL;
}

static const char *place_programs(struct job *job, void **machines)
{
    struct dealer shared = make_dealer(job, &job->hosts, machines);
    int64_t wanted = 0;
    for (size_t i = 0; i < job->program_count; i++)
        wanted += job->programs[i].ranks;

    for (struct program *program = job->programs; program < job->programs + job->program_count; program++) {
        struct dealer own = make_dealer(job, &program->hosts, machines);
        struct dealer *dealer = own.count ? &own : &shared;
        int64_t ranks = program->ranks ? program->ranks : dealer->slots;
        if (job->size + ranks > MAX_JOB_RANKS)
            return format("the job has more ranks than the limit of %d", (int)MAX_JOB_RANKS);
        /* Dealing one rank at a time must still respect uneven slots, as long as they suffice. */
        bool within_slots = job->by_host && job->program_count == 1 && wanted <= dealer->slots;
        for (program->ranks = 0; program->ranks < ranks; program->ranks++) {
            const struct machine *machine = deal(dealer, within_slots);
            if (!machine)
                return format("the hosts' max_slots leave no room for rank %d", job->size);
            job->ranks = grow(job->ranks, job->size, sizeof *job->ranks);
            job->ranks[job->size++] = (struct placement){program, machine->host};
        }
    }
    return NULL;
}

static void keep(void *machine)
{
    (void)machine;
}

const char *place_ranks(struct job *job)
{
    void *machines = NULL;
    const char *error = place_programs(job, &machines);
    tdestroy(machines, keep);
    return error;
}
