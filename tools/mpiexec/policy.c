/* The values of -bind-to and -map-by, as Open MPI and Hydra spell them. */
#include "job.h"

#include <ctype.h>
#include <string.h>

static const char *const level_names[] = {
    [LEVEL_NONE] = "none board machine",
    [LEVEL_THREAD] = "hwthread hwthreads thread rr",
    [LEVEL_CORE] = "core cores l1cache",
    [LEVEL_L2] = "l2cache",
    [LEVEL_L3] = "l3cache",
    [LEVEL_NUMA] = "numa",
    [LEVEL_SOCKET] = "socket sockets package",
};

static enum level find_level(const char *name)
{
    for (enum level level = LEVEL_NONE; level <= LEVEL_SOCKET; level++)
        if (is_one_of(name, level_names[level]))
            return level;
    return LEVEL_UNSET;
}

static char *lower_case(const char *text)
{
    char *copy = format("%s", text);
    for (char *c = copy; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return copy;
}

bool parse_cpu_list(bool cpus[MAX_CPUS], const char *list)
{
    struct words ranges = split(list, ",+\n");
    for (size_t i = 0; i < ranges.count; i++) {
        char *rest = ranges.at[i];
        int first = parse_number(strsep(&rest, "-"), MAX_CPUS - 1);
        int last = rest ? parse_number(rest, MAX_CPUS - 1) : first;
        if (first < 0 || last < first)
            return false;
        memset(cpus + first, true, last - first + 1);
    }
    return ranges.count > 0;
}

static const char *parse_qualifiers(struct binding *binding, const struct words *parts, size_t first)
{
    for (size_t i = first; i < parts->count; i++) {
        const char *part = parts->at[i];
        int width = parse_number(starts_with(part, "pe=") ? part + 3 : part, MAX_CPUS);
        if (width > 0)
            binding->width = width;
        else if (is_one_of(part, "report"))
            binding->report = true;
        else if (is_one_of(part, "hwtcpus"))
            binding->threads_are_cpus = true;
        else if (!is_one_of(part, "oversubscribe overload-allowed if-supported span corecpus"))
            return format("unknown qualifier '%s'; for several cores a rank, write PE=N", part);
    }
    return NULL;
}

const char *parse_bind_to(struct job *job, const char *value)
{
    struct binding *binding = &job->binding;
    value = lower_case(value);
    if (starts_with(value, "user:")) {
        bool cpus[MAX_CPUS];
        binding->by_rank = split(value + strlen("user:"), ",");
        return parse_cpu_list(cpus, value + strlen("user:")) ? NULL : "write the CPUs as in user:0,2,4+5";
    }
    struct words parts = split(value, ":,");
    if (!parts.count || !(binding->bind_to = find_level(parts.at[0])))
        return "choose none, hwthread, core, l2cache, l3cache, numa, socket or user:CPU,CPU";
    return parse_qualifiers(binding, &parts, 1);
}

const char *parse_map_by(struct job *job, const char *value)
{
    struct words parts = split(lower_case(value), ":,");
    size_t next = 0;
    int per_part = 0;
    if (parts.count && is_one_of(parts.at[0], "ppr")) {
        if (parts.count < 3 || (per_part = parse_number(parts.at[1], MAX_JOB_RANKS)) < 1)
            return "write ranks per part as in ppr:2:node or ppr:1:socket";
        next = 2;
    }
    /* PRRTE allows qualifiers alone, as in ":OVERSUBSCRIBE". */
    const char *part = *value == ':' || !parts.count ? "slot" : parts.at[next++];
    if (is_one_of(part, "node") && per_part)
        job->per_host = per_part;
    else if (is_one_of(part, "node"))
        job->by_host = true;
    else if (!is_one_of(part, "slot")) {
        if (!(job->binding.map_by = find_level(part)))
            return "choose slot, node, hwthread, core, l2cache, l3cache, numa, socket or ppr:N:PART";
        job->binding.per_part = per_part;
    }
    return parse_qualifiers(&job->binding, &parts, next);
}
