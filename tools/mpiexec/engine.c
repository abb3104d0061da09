#include "engine.h"

#include "cpus.h"
#include "spawn.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *quoted(const char *word)
{
    char *result = pool_allocate(strlen(word) + 1, sizeof "'\\''"), *end = stpcpy(result, "'");
    for (; *word; word++)
        end = *word == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, word, 1);
    stpcpy(end, "'");
    return result;
}

/* Writes the body of the shell function that runs a rank. */
static void write_rank(FILE *script, const struct job *job, const struct program *program, const char *here)
{
    const char *name = program->arguments.at[0];
    const char *folder = program->directory ? program->directory : job->directory;
    fprintf(script, "cd %s 2>/dev/null || mm_ended " SCRIPT_NO_FOLDER " 2\n",
            quoted(folder ? within(here, folder) : here));
    if (job->binding.report)
        fputs(
            "sed -n \"s/^Cpus_allowed_list:./mpiexec: rank $PMI_RANK$PMIX_RANK on $(uname -n) may use CPUs /p\""
            " /proc/self/status >&2\n",
            script);
    const struct words *lists[] = {&job->environment.set, &program->environment.set};
    for (size_t list = 0; list < ARRAY_LENGTH(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            fprintf(script, "export %s\n", quoted(lists[list]->at[i]));
    fprintf(script, "set -- %s %s %s\n", quoted(name), quoted(within(".", name)), quoted(within(here, name)));
    fputs("until command -v \"$1\" >/dev/null; do shift; [ $# != 0 ] || mm_ended " SCRIPT_NO_PROGRAM
          " 127; done\n"
          "(exec \"$1\"",
          script);
    for (size_t i = 1; i < program->arguments.count; i++)
        fprintf(script, " %s", quoted(program->arguments.at[i]));
    fputs("); mm_ended $?\n", script);
}

/* The prefix keeps a function from being taken for the user's program. */
static const char script_functions[] =
    "mm_say() { echo \"" SCRIPT_MARK "$1\" >&2; }\n"
    "mm_ended() { mm_say \"$1\"; exit \"${2:-$1}\"; }\n"
    "mm_input() { trap '' USR2; while mm_say " SCRIPT_WANTS_INPUT
    " && read -r n && head -c \"$n\"; do :; done; }\n"
    "mm_run() { if [ \"$PMI_RANK$PMIX_RANK\" = 0 ]; then mm_input | mm_rank; else (mm_rank) </dev/null; fi; }\n"
    /* Waits for the rank's status, and meanwhile turns each SIGUSR1 into a byte for the library. */
    "mm_relay() { trap '' USR2; trap 'asked=1; echo 2>/dev/null >&$MINIMPI_STATUS_FD' USR1\n"
    "until asked=; read -r status || [ ! \"$asked\" ]; do :; done; exit \"${status:-1}\"; }\n";

/* An engine signals a rank's whole process group. sh knows descriptors up to 9, of which we need three: to
 * carry input and output past the pipelines, and for both ends of the pipe to the library. */
static const char script_main[] =
    "trap '' USR1; trap : USR2\n"
    "case $PMI_FD in [789]) set 4 5 6 ;; *) set 7 8 9 ;; esac; export MINIMPI_STATUS_FD=$3\n"
    "eval \"exec $1<&0 $2>&1; : | { trap : USR2; { command exec $3<>/proc/self/fd/0; } 2>/dev/null\n"
    "{ trap : USR2; mm_run <&$1 >&$2 $1<&- $2>&-; echo \\$?; } | mm_relay; }\"";

/* What each of a program's ranks runs. Inside it, the user's words are safe from the engine's own parsing. */
static const char *rank_script(const struct job *job, const struct program *program)
{
    char *here = get_current_dir_name(), *text;
    size_t length;
    FILE *script = here ? open_memstream(&text, &length) : NULL;
    if (!script)
        quit(STATUS_FAILED, "cannot name the working folder: %s", strerror(errno));

    fputs(script_functions, script);
    fputs("mm_rank() { trap : USR2; mm_say " SCRIPT_STARTED "\n", script);
    write_rank(script, job, program, here);
    fputs("}\n", script);
    fputs(script_main, script);
    fclose(script);
    const char *result = format("%s", text);
    free(text);
    free(here);
    return result;
}

/* A file without a name, so that none can be left behind. */
static int open_hostfile(const char **path)
{
    int fd = memfd_create("hostfile", 0);
    if (fd < 0)
        quit(STATUS_FAILED, "cannot make a hostfile: %s", strerror(errno));
    *path = format("/proc/self/fd/%d", fd);
    return fd;
}

/* The number of ranks after which the placement repeats. */
static int placement_period(const struct job *job)
{
    const struct placement *ranks = job->ranks;
    int period = 1;
    while (period < job->size &&
           (ranks[period].host != ranks[0].host || ranks[period - 1].host == ranks[0].host))
        period++;
    for (int rank = period; rank < job->size; rank++)
        if (ranks[rank].host != ranks[rank - period].host)
            return job->size;
    return period;
}

/* Hydra logs in once for each line, and goes round the lines until all ranks are placed. */
static const char *hydra_hostfile(const struct job *job)
{
    const char *path;
    int fd = open_hostfile(&path), period = placement_period(job);
    for (int first = 0, end = 0; first < period; first = end) {
        const struct host *host = job->ranks[first].host;
        while (end < period && job->ranks[end].host == host)
            end++;
        dprintf(fd, "%s:%d%s%s\n", host->name, end - first, host->user ? " user=" : "",
                host->user ? host->user : "");
    }
    return path;
}

static const char *prrte_hostfile(const struct job *job)
{
    const char *path;
    int fd = open_hostfile(&path);
    for (int rank = 0; rank < job->size; rank++) {
        const struct host *host = job->ranks[rank].host;
        if (host->user)
            quit(STATUS_USAGE, "with PRRTE, give the user for %s in ~/.ssh/config", host->name);
        dprintf(fd, "%s\n", host->name);
    }
    return path;
}

static const char *level_name(enum level level, const char *socket)
{
    static const char *const names[] = {
        [LEVEL_NONE] = "none",  [LEVEL_THREAD] = "hwthread", [LEVEL_CORE] = "core",
        [LEVEL_L2] = "l2cache", [LEVEL_L3] = "l3cache",      [LEVEL_NUMA] = "numa"};
    return level == LEVEL_SOCKET ? socket : names[level];
}

static struct words variable_names(const struct job *job, const struct program *program)
{
    struct words variables = program_environment(job, program), names = {0};
    for (size_t i = 0; i < variables.count; i++)
        if (is_assignment(variables.at[i]))
            words_add(&names, format("%.*s", (int)strcspn(variables.at[i], "="), variables.at[i]));
    return names;
}

static void add_hydra_binding(struct words *command, const struct binding *binding)
{
    enum level level = bound_level(binding);
    if (binding->by_rank.count) {
        WORDS_ADD(command, "-bind-to", format("user:%s", join(&binding->by_rank, ",")));
    } else if (level != LEVEL_NONE) {
        WORDS_ADD(command, "-bind-to", format("%s:%d", level_name(level, "socket"), MAX(binding->width, 1)));
        if (binding->map_by > level)
            WORDS_ADD(command, "-map-by", level_name(binding->map_by, "socket"));
    }
}

static struct engine use_hydra(const struct job *job, const char *file)
{
    struct engine hydra = {"Hydra", {0}, "\036minimpi rank ", {NULL, "\037", "\037"}, false};
    struct words *command = &hydra.command;
    WORDS_ADD(command, file, "-f", hydra_hostfile(job), "-prepend-pattern",
              format("%s%%r\037", hydra.tag_start));
    if (job->launcher || job->launcher_program)
        WORDS_ADD(command, "-launcher", job->launcher ? job->launcher : "ssh");
    if (job->launcher_program)
        WORDS_ADD(command, "-launcher-exec", job->launcher_program);
    if (job->interface)
        WORDS_ADD(command, "-iface", job->interface);
    add_hydra_binding(command, &job->binding);

    for (const struct program *each = job->programs; each < job->programs + job->program_count; each++) {
        if (each > job->programs)
            words_add(command, ":");
        struct words names = variable_names(job, each);
        if (job->environment.restricted || each->environment.restricted)
            WORDS_ADD(command, "-envlist", join(&names, ","));
        WORDS_ADD(command, "-n", format("%d", each->ranks), "-wdir", "/", "/bin/sh", "-c",
                  rank_script(job, each));
    }
    return hydra;
}

static struct engine use_prrte(const struct job *job, const char *file)
{
    const struct binding *binding = &job->binding;
    if (binding->by_rank.count || binding->map_by > bound_level(binding))
        quit(STATUS_USAGE, "this binding needs Hydra on other hosts; with PRRTE, use -bind-to PART alone");
    struct engine prrte = {"PRRTE", {0}, "[1,", {NULL, "]<stdout>: ", "]<stderr>: "}, true};
    struct words *command = &prrte.command;
    const char *hosts = prrte_hostfile(job), *width = binding->width ? format(":PE=%d", binding->width) : "";
    WORDS_ADD(command, file, "--allow-run-as-root", "--output", "tag:raw", "--default-hostfile", hosts,
              "--map-by", format("seq:oversubscribe%s", width), "--bind-to",
              format("%s:overload-allowed", level_name(bound_level(binding), "package")));
    if (job->launcher)
        WORDS_ADD(command, "--prtemca", "plm", job->launcher);
    if (job->launcher_program)
        WORDS_ADD(command, "--prtemca", "plm_ssh_agent", job->launcher_program);
    if (job->interface)
        WORDS_ADD(command, "--prtemca", "prte_if_include", job->interface);

    for (const struct program *each = job->programs; each < job->programs + job->program_count; each++) {
        if (each > job->programs)
            words_add(command, ":");
        struct words names = variable_names(job, each);
        for (size_t i = 0; i < names.count; i++)
            if (getenv(names.at[i])) /* the script sets the others */
                WORDS_ADD(command, "-x", names.at[i]);
        WORDS_ADD(command, "-n", format("%d", each->ranks), "--wdir", "/", "/bin/sh", "-c",
                  rank_script(job, each));
    }
    return prrte;
}

struct engine choose_engine(const struct job *job, const char *other_host)
{
    if (job->binding.cpu_list)
        quit(STATUS_USAGE, "-cpu-set is for jobs on this machine; for %s, use -bind-to user:CPU,CPU",
             other_host);
    const char *path = getenv("PATH"),
               *file = search_path(job->engine ? job->engine : "mpiexec.hydra", path, ".");
    if (!file && job->engine)
        quit(STATUS_NOT_FOUND, "-engine %s: no such program", job->engine);
    if (!file && !(file = search_path("prterun", path, ".")))
        quit(
            STATUS_NOT_FOUND,
            "%s is another machine, and reaching it takes Hydra (mpiexec.hydra) or PRRTE (prterun), but neither "
            "is in PATH.\nInstall one on every host: `apt install mpich` or `dnf install mpich` brings Hydra.",
            other_host);
    return strstr(basename(file), "prte") ? use_prrte(job, file) : use_hydra(job, file);
}
