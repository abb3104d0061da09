/* Preloaded into a rank: fails the FAIL_AT-th allocation after it has loaded, and with FAIL_LASTING all later
 * ones too. When it does, it creates the file FAIL_MARK. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's own names for its allocator
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

static long fail_at;
static bool lasting;
static atomic_long made;

__attribute__((constructor)) static void configure(void)
{
    const char *number = getenv("FAIL_AT");
    fail_at = number ? strtol(number, NULL, 10) : 0;
    lasting = getenv("FAIL_LASTING");
}

static bool fails(void)
{
    long number = fail_at ? ++made : -1;
    const char *mark = getenv("FAIL_MARK");
    if (number == fail_at && mark)
        close(open(mark, O_WRONLY | O_CREAT, 0600));
    if (number != fail_at && !(lasting && number > fail_at))
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fails() ? NULL : __libc_calloc(count, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return fails() ? NULL : __libc_memalign(alignment, size);
}

void *realloc(void *old, size_t size)
{
    return fails() ? NULL : __libc_realloc(old, size);
}
