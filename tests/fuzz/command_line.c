/* mpiexec's words up to the first newline. The rest is the content of any file that they name. */
#include "../../tools/mpiexec/job.h"
#include "fuzz.h"

static const char *file;
static size_t file_size;

static const char *read_rest(const char *path, const char **bytes, size_t *length)
{
    (void)path;
    *bytes = file;
    *length = file_size;
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *newline = memchr(data, '\n', size);
    size_t line_size = newline ? (size_t)(newline - data) : size;
    char *line = as_text(data, line_size), *words[33];
    file = (const char *)data + line_size + (newline != NULL);
    file_size = size - line_size - (newline != NULL);
    cut_up(line, " ", words, 32);

    struct job job = {0};
    struct host here = {.name = "here", .slots = 2};
    if (!parse_command(&job, words, read_rest) && job.action == ACTION_RUN) {
        if (!job.hosts.count)
            job.hosts = (struct hosts){&here, 1};
        bool placed = !place_ranks(&job);
        assert(!placed || (job.size > 0 && job.size <= MAX_JOB_RANKS));
        for (int rank = 0; placed && rank < job.size; rank++)
            assert(job.ranks[rank].host->name[0] && job.ranks[rank].program->arguments.count > 0);
    }
    pool_release();
    free(line);
    return 0;
}
