#include "stuck.h"

#include "output.h"

void name_ranks(const struct job *job, bool (*chosen)(int rank), const char *state)
{
    struct words ranges = {0};
    int count = 0, first = NO_RANK;
    for (int rank = 0; rank < job->size; rank++) {
        const struct host *host = job->ranks[rank].host;
        bool host_ends = rank + 1 == job->size || job->ranks[rank + 1].host != host;
        if (first == NO_RANK && chosen(rank))
            first = rank;
        if (first != NO_RANK && (host_ends || !chosen(rank + 1))) {
            words_add(&ranges, first == rank ? format("%d", rank) : format("%d-%d", first, rank));
            count += rank - first + 1;
            first = NO_RANK;
        }
        if (host_ends && count) {
            output_say(format("%s %s on %s %s %s", count > 1 ? "ranks" : "rank", join(&ranges, ","),
                              host->name, count > 1 ? "are" : "is", state));
            ranges.count = count = 0;
        }
    }
}
