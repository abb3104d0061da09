#include "cpus.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

/* The usable CPUs, grouped by core, socket or the like. */
struct parts {
    int count;
    int of_cpu[MAX_CPUS]; /* -1 for a CPU that we may not use */
};

static const char *const sibling_lists[] = {
    [LEVEL_CORE] = "topology/thread_siblings_list", [LEVEL_L2] = "cache/index2/shared_cpu_list",
    [LEVEL_L3] = "cache/index3/shared_cpu_list",    [LEVEL_NUMA] = "node[0-9]*/cpulist",
    [LEVEL_SOCKET] = "topology/core_siblings_list",
};

static const bool *usable_cpus(const struct binding *binding)
{
    struct cpus inherited;
    if (sched_getaffinity(0, sizeof inherited, inherited.set) != 0)
        quit(STATUS_FAILED, "cannot learn which CPUs to use: %s", strerror(errno));
    bool *usable = pool_allocate(MAX_CPUS, sizeof *usable);
    parse_cpu_list(usable, binding->cpu_list ? binding->cpu_list : format("0-%d", MAX_CPUS - 1));
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        usable[cpu] = usable[cpu] && CPU_ISSET_S(cpu, sizeof inherited, inherited.set);
    if (!memchr(usable, true, MAX_CPUS))
        quit(STATUS_USAGE, "-cpu-set %s: mpiexec may use none of these CPUs", binding->cpu_list);
    return usable;
}

/* Where the kernel does not say, each CPU is a core, and all of them share the larger parts. */
static void find_siblings(bool siblings[MAX_CPUS], int cpu, enum level level)
{
    char list[4096] = "";
    glob_t found;
    if (sibling_lists[level] &&
        glob(format("/sys/devices/system/cpu/cpu%d/%s", cpu, sibling_lists[level]), 0, NULL, &found) == 0) {
        FILE *file = fopen(found.gl_pathv[0], "re");
        if (file) {
            list[fread(list, 1, sizeof list - 1, file)] = 0;
            fclose(file);
        }
        globfree(&found);
    }
    if (!parse_cpu_list(siblings, list))
        memset(siblings, level < LEVEL_THREAD || level > LEVEL_L2, MAX_CPUS);
    siblings[cpu] = true;
}

static const struct parts *find_parts(const bool *usable, enum level level)
{
    struct parts *parts = pool_allocate(1, sizeof *parts);
    memset(parts->of_cpu, -1, sizeof parts->of_cpu);
    for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
        if (!usable[cpu] || parts->of_cpu[cpu] >= 0)
            continue;
        bool siblings[MAX_CPUS] = {0};
        find_siblings(siblings, cpu, level);
        for (int other = cpu; other < MAX_CPUS; other++)
            if (siblings[other] && usable[other])
                parts->of_cpu[other] = parts->count;
        parts->count++;
    }
    return parts;
}

int count_parts(const struct binding *binding, enum level level)
{
    return find_parts(usable_cpus(binding), level)->count;
}

enum level bound_level(const struct binding *binding)
{
    if (binding->bind_to)
        return binding->bind_to;
    if (binding->width)
        return binding->threads_are_cpus ? LEVEL_THREAD : LEVEL_CORE;
    return binding->map_by ? binding->map_by : LEVEL_NONE;
}

/* Finds the rank's home, such as a socket, and gives it the next free units there, such as cores. */
static void choose_cpus(bool chosen[MAX_CPUS], const struct binding *binding, const struct parts *homes,
                        const struct parts *units, int rank)
{
    int run = binding->per_part ? binding->per_part : 1, width = binding->width ? binding->width : 1;
    int home = rank / run % homes->count;
    int earlier = rank / run / homes->count * run + rank % run; /* ranks with the same home */

    int position[MAX_CPUS] = {0}, count = 0; /* of each unit within the home, from 1 */
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        if (homes->of_cpu[cpu] == home && !position[units->of_cpu[cpu]])
            position[units->of_cpu[cpu]] = ++count;
    for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
        int place = units->of_cpu[cpu] < 0 ? 0 : position[units->of_cpu[cpu]];
        chosen[cpu] = count && place && (place - 1 + count - earlier * width % count) % count < width;
    }
}

static void report_binding(int rank, const bool chosen[MAX_CPUS])
{
    fprintf(stderr, "mpiexec: rank %d on %s may use CPUs", rank, this_host());
    const char *separator = " ";
    for (int first = 0, last; first < MAX_CPUS; first = last + 1) {
        for (last = first; last + 1 < MAX_CPUS && chosen[last + 1] == chosen[first];)
            last++;
        if (chosen[first]) {
            fprintf(stderr, last > first ? "%s%d-%d" : "%s%d", separator, first, last);
            separator = ",";
        }
    }
    fputc('\n', stderr);
}

struct cpus *bind_ranks(const struct binding *binding, int ranks)
{
    enum level level = bound_level(binding);
    if (level == LEVEL_NONE && !binding->by_rank.count && !binding->cpu_list && !binding->report)
        return NULL;
    /* "-map-by core:PE=2" means two cores a rank, which no home as small as a core could give. */
    bool has_homes = binding->map_by > level || binding->width <= 1;
    const bool *usable = usable_cpus(binding);
    const struct parts *homes = find_parts(usable, has_homes ? binding->map_by : LEVEL_NONE);
    const struct parts *units = find_parts(usable, level);

    struct cpus *result = pool_allocate(ranks, sizeof *result);
    for (int rank = 0; rank < ranks; rank++) {
        bool chosen[MAX_CPUS] = {0};
        if (binding->by_rank.count)
            parse_cpu_list(chosen, binding->by_rank.at[rank % binding->by_rank.count]);
        else
            choose_cpus(chosen, binding, homes, units, rank);
        for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
            if (chosen[cpu] && !usable[cpu])
                quit(STATUS_USAGE, "-bind-to: CPU %d is not among those that mpiexec may use", cpu);
            if (chosen[cpu])
                CPU_SET_S(cpu, sizeof *result, result[rank].set);
        }
        if (binding->report)
            report_binding(rank, chosen);
    }
    return result;
}
