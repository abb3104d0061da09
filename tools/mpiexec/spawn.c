#include "spawn.h"

#include "cpus.h"
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* A rank's connections to mpiexec. */
enum { LINK_OUT, LINK_ERR, LINK_PMI, LINK_STATUS, LINKS };
enum { SPARE_DESCRIPTORS = 24 };

/* What a program's ranks share. */
struct recipe {
    const char *file, *folder;
    char **arguments;
    struct words environment; /* the last two differ by rank */
};

static struct rlimit inherited_limit;

void reserve_descriptors(int ranks)
{
    getrlimit(RLIMIT_NOFILE, &inherited_limit);
    rlim_t needed = (rlim_t)ranks * LINKS + SPARE_DESCRIPTORS, most = inherited_limit.rlim_max;
    if (needed > most)
        quit(STATUS_FAILED,
             "%d ranks need %llu file descriptors, but the hard limit on %s is %llu. Raise `ulimit -Hn`, or "
             "start fewer ranks.",
             ranks, (unsigned long long)needed, this_host(), (unsigned long long)most);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
}

static bool names_variable(const char *name, const char *assignment)
{
    size_t length = strcspn(name, "=");
    return strncmp(name, assignment, length) == 0 && assignment[length] == '=';
}

static bool is_named(const struct words *names, size_t first, const char *assignment)
{
    for (size_t i = first; i < names->count; i++)
        if (names_variable(names->at[i], assignment))
            return true;
    return false;
}

const char *find_variable(const struct words *environment, const char *name)
{
    for (size_t i = 0; i < environment->count; i++)
        if (names_variable(name, environment->at[i]))
            return environment->at[i] + strlen(name) + 1;
    return NULL;
}

static bool is_launchers(const char *assignment)
{
    static const char *const prefixes[] = {
        "PMI_", "PMIX_", "OMPI_COMM_WORLD_", "MPI_LOCALNRANKS=", "MPI_LOCALRANKID=", "MINIMPI_STATUS_FD="};
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        if (starts_with(assignment, prefixes[i]))
            return true;
    return false;
}

struct words program_environment(const struct job *job, const struct program *program)
{
    const struct environment *shared = &job->environment, *own = &program->environment;
    struct words set = {0}, kept = {0}, result = {0};
    words_add_all(&set, &shared->set);
    words_add_all(&set, &own->set);
    WORDS_ADD(&kept, "PATH", "HOME");
    words_add_all(&kept, &shared->kept);
    words_add_all(&kept, &own->kept);

    for (char **variable = environ; *variable; variable++)
        if (!is_launchers(*variable) && !is_named(&set, 0, *variable) &&
            (!(shared->restricted || own->restricted) || is_named(&kept, 0, *variable)))
            words_add(&result, *variable);
    for (size_t i = 0; i < set.count; i++)
        if (!is_named(&set, i + 1, set.at[i]))
            words_add(&result, set.at[i]);
    return result;
}

/* Unlike access(), this counts our capabilities, as exec will. */
static bool may(int mode, const char *path)
{
    return faccessat(AT_FDCWD, path, mode, AT_EACCESS) == 0;
}

static const char *real_path(const char *path)
{
    return realpath(path, pool_allocate(PATH_MAX, 1));
}

const char *search_path(const char *name, const char *path, const char *folder)
{
    struct words folders = split(strchr(name, '/') ? "." : path ? path : "/usr/bin:/bin", ":");
    for (size_t i = 0; i < folders.count; i++) {
        const char *file = within(folder, within(folders.at[i], name));
        struct stat status;
        if (stat(file, &status) == 0 && S_ISREG(status.st_mode) && may(X_OK, file))
            return file;
    }
    return NULL;
}

static struct verdict cannot_run(int rank, const char *name, int error, bool exists)
{
    const char *why = strerror(error), *hint = "";
    if (error == ENOENT && exists)
        why = "its interpreter or loader is missing. Check its #! line and line ends, or its architecture.";
    else if (error == ENOENT && !strchr(name, '/'))
        why = "it is neither in PATH nor in the working folder";
    else if (error == ENOEXEC)
        hint = ". It is built for another architecture, or is a script without a #! line.";
    return (struct verdict){error == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE,
                            format("rank %d on %s cannot run %s: %s%s", rank, this_host(), name, why, hint)};
}

/* Other launchers find a program in the working folder too, and disagree on which that is under -wdir. */
static const char *find_program(const struct recipe *recipe, int rank)
{
    const char *name = recipe->arguments[0], *path = find_variable(&recipe->environment, "PATH"),
               *here = recipe->folder ? real_path(".") : ".";
    const char *folder = recipe->folder ? recipe->folder : ".";
    const char *file = search_path(name, path, folder);
    if (file || (file = search_path(name, ".", folder)) || (here && (file = search_path(name, ".", here))))
        return file;
    struct verdict verdict = cannot_run(rank, name, may(F_OK, within(folder, name)) ? EACCES : errno, false);
    quit(verdict.status, "%s", verdict.message);
}

static struct recipe make_recipe(const struct job *job, int rank, const int numbers[LINKS])
{
    struct program program = *job->ranks[rank].program;
    struct recipe recipe = {.arguments = program.arguments.at};
    const char *folder = program.directory ? program.directory : job->directory;
    if (folder) {
        if (!(recipe.folder = real_path(folder)) || !may(X_OK, within(folder, ".")))
            quit(STATUS_USAGE, "rank %d on %s cannot work in %s: %s", rank, this_host(), folder,
                 strerror(errno));
        words_add(&program.environment.set, format("PWD=%s", recipe.folder));
    }
    recipe.environment = program_environment(job, &program);
    recipe.file = find_program(&recipe, rank);
    WORDS_ADD(&recipe.environment, format("PMI_FD=%d", numbers[LINK_PMI]), format("PMI_SIZE=%d", job->size),
              format("MINIMPI_STATUS_FD=%d", numbers[LINK_STATUS]), format("MPI_LOCALNRANKS=%d", job->size),
              "PMI_RANK", "MPI_LOCALRANKID");
    return recipe;
}

/* What a new rank needs between vfork and exec. */
struct launch {
    const struct recipe *recipe;
    const struct cpus *cpus;
    int input;
    int ends[LINKS][2]; /* ours, then the rank's */
    int numbers[LINKS]; /* what the rank knows its ends by */
    volatile int error; /* written by the child, which shares our memory */
};

static _Noreturn void become_rank(struct launch *launch)
{
    const struct recipe *recipe = launch->recipe;
    prepare_child();
    dup2(launch->input, STDIN_FILENO);
    for (int link = 0; link < LINKS; link++)
        dup2(launch->ends[link][1], launch->numbers[link]);
    setrlimit(RLIMIT_NOFILE, &inherited_limit);
    if ((!launch->cpus || sched_setaffinity(0, sizeof *launch->cpus, launch->cpus->set) == 0) &&
        (!recipe->folder || chdir(recipe->folder) == 0))
        execve(recipe->file, recipe->arguments, recipe->environment.at);
    launch->error = errno;
    _exit(STATUS_NOT_FOUND);
}

static pid_t start_rank(struct launch *launch)
{
    for (int link = 0; link < LINKS; link++)
        if (link < LINK_PMI ? pipe2(launch->ends[link], O_CLOEXEC)
                            : socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, launch->ends[link]))
            return -1;
    /* posix_spawn can set neither the parent-death signal nor affinity. The child makes only system calls. */
    pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (pid == 0)
        become_rank(launch); // NOLINT(clang-analyzer-unix.Vfork)
    for (int link = 0; pid > 0 && link < LINKS; link++)
        close(launch->ends[link][1]);
    return pid;
}

struct child *spawn_ranks(const struct job *job)
{
    /* Holding two low numbers keeps them free for the ranks, whose limit may be far below ours. */
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC), spare = fcntl(nothing, F_DUPFD_CLOEXEC, 0);
    if (spare < 0)
        quit(STATUS_FAILED, "cannot open /dev/null: %s", strerror(errno));
    struct launch launch = {.numbers = {STDOUT_FILENO, STDERR_FILENO, nothing, spare}};
    struct recipe *recipes = pool_allocate(job->program_count, sizeof *recipes);
    for (int i = 0, rank = 0; rank < job->size; rank += job->programs[i++].ranks)
        recipes[i] = make_recipe(job, rank, launch.numbers);
    const struct cpus *cpus = bind_ranks(&job->binding, job->size);

    struct child *children = pool_allocate(job->size, sizeof *children);
    for (int rank = 0; rank < job->size; rank++) {
        launch.recipe = &recipes[job->ranks[rank].program - job->programs];
        launch.cpus = cpus ? &cpus[rank] : NULL;
        launch.input = rank == 0 ? STDIN_FILENO : nothing;
        char **end = launch.recipe->environment.at + launch.recipe->environment.count;
        end[-2] = format("PMI_RANK=%d", rank);
        end[-1] = format("MPI_LOCALRANKID=%d", rank);

        pid_t pid = start_rank(&launch);
        if (pid < 0)
            quit(STATUS_FAILED, "cannot start rank %d on %s: %s. Raise `ulimit -%c`, or start fewer ranks.",
                 rank, this_host(), strerror(errno), errno == EMFILE ? 'n' : 'u');
        if (launch.error) {
            struct verdict verdict = cannot_run(rank, launch.recipe->arguments[0], launch.error, true);
            quit(verdict.status, "%s", verdict.message);
        }
        children[rank] = (struct child){pid, launch.ends[LINK_PMI][0], launch.ends[LINK_STATUS][0]};
        output_watch(launch.ends[LINK_OUT][0], rank, STDOUT_FILENO, output_write);
        output_watch(launch.ends[LINK_ERR][0], rank, STDERR_FILENO, output_write);
    }
    return children;
}
