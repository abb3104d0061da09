/* Each rank's part of the node's file, from which it takes lanes, the collectives' meeting places and
 * MPI_Alloc_mem memory. A name is an offset in the file, so a mapping never goes stale: whatever is allocated
 * there later shows through it. */
#include "shm/shm.h"

#include "util/memory.h"
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

struct extent {
    uint64_t offset, size;
};

static uint64_t heap_size(const struct shm *shm)
{
    return UINT64_C(1) << shm->heap_bits;
}

static uint64_t heap_start(const struct shm *shm, uint64_t index)
{
    return (index + 1) << shm->heap_bits;
}

bool heap_reserve(const struct shm *shm, uint64_t offset, uint64_t size)
{
    /* In steps, since a signal undoes the whole call, and a profiler's would never let a long one finish. */
    for (uint64_t done = 0; done < size; done += MIB)
        if (TEMP_FAILURE_RETRY(
                fallocate(shm->file, 0, (off_t)(offset + done), (off_t)MIN(size - done, MIB))) != 0)
            return false;
    return true;
}

static void give_back(const struct shm *shm, struct extent extent)
{
    fallocate(shm->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              (off_t)(heap_start(shm, shm->index) + extent.offset), (off_t)extent.size);
}

COLD static bool widen(struct shm *shm, size_t index, uint64_t needed)
{
    uint64_t size = MIB;
    while (size < needed)
        size *= 2;
    errno = ENOMEM;
    if (size > heap_size(shm))
        return false;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, shm->file,
                        (off_t)heap_start(shm, index));
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, size, MADV_DONTDUMP);
    struct window *window = &shm->windows[index];
    *window = (struct window){memory, size, window->memory ? duplicate(window, sizeof *window) : NULL};
    return true;
}

ALWAYS_INLINE void *heap_map(struct channel *channel, uint64_t name, size_t size)
{
    struct shm *shm = shm_of(channel);
    uint64_t index = heap_owner(shm, name), offset = name & (heap_size(shm) - 1);
    if (unlikely(index >= (uint64_t)shm->count))
        return NULL;
    if (unlikely(offset + size > shm->windows[index].size) && !widen(shm, index, offset + size))
        return NULL;
    return shm->windows[index].memory + offset;
}

/* Reserving takes real memory at once, so a request that cannot fit must not be tried. */
static bool is_plausible(const struct shm *shm, size_t size)
{
    struct sysinfo system;
    return size <= MIB || (size <= heap_size(shm) && sysinfo(&system) == 0 &&
                           size <= (uint64_t)system.totalram * system.mem_unit / shm->count / 4);
}

static void *allocate_from(struct shm *shm, uint64_t start, size_t size, uint64_t *name)
{
    if (!is_plausible(shm, size))
        return NULL;
    struct extent extent = {start, roundup(MAX(size, 1), (size_t)sysconf(_SC_PAGESIZE))};
    size_t at = 0;
    for (; at < shm->extent_count && shm->extents[at].offset < extent.offset + extent.size; at++)
        extent.offset = MAX(extent.offset, shm->extents[at].offset + shm->extents[at].size);

    *name = heap_start(shm, shm->index) + extent.offset;
    void *memory =
        extent.offset + extent.size <= heap_size(shm) ? heap_map(&shm->channel, *name, extent.size) : NULL;
    if (!memory)
        return NULL;
    if (!heap_reserve(shm, *name, extent.size)) {
        give_back(shm, extent);
        return NULL;
    }
    shm->extents = reallocate(shm->extents, shm->extent_count + 1, sizeof extent);
    memmove(&shm->extents[at + 1], &shm->extents[at], (shm->extent_count++ - at) * sizeof extent);
    shm->extents[at] = extent;
    return memory;
}

bool heap_allocate_stretch(struct shm *shm, struct stretch *stretch, size_t size)
{
    if ((stretch->memory = allocate_from(shm, 0, size, &stretch->name)))
        stretch->size = size;
    return stretch->memory;
}

/* Lanes and blocks have the front to themselves, since a peer that reads one has to map everything before it.
 */
void *heap_allocate(struct channel *channel, size_t size, uint64_t *name)
{
    struct shm *shm = shm_of(channel);
    return allocate_from(shm, roundup(4 * MIB + 16 * KIB * shm->count, 64 * KIB), size, name);
}

uint64_t heap_name_of(const struct shm *shm, const void *memory, size_t size)
{
    for (const struct window *window = &shm->windows[shm->index]; window; window = window->older) {
        uintptr_t offset = (uintptr_t)memory - (uintptr_t)window->memory;
        if (offset < window->size && size <= window->size - offset)
            return heap_start(shm, shm->index) + offset;
    }
    return 0;
}

bool heap_holds(struct channel *channel, const void *memory, size_t size)
{
    return heap_name_of(shm_of(channel), memory, size) != 0;
}

static int compare_offsets(const void *key, const void *element)
{
    uint64_t offset = *(const uint64_t *)key, other = ((const struct extent *)element)->offset;
    return (offset > other) - (offset < other);
}

bool heap_release(struct channel *channel, void *memory)
{
    struct shm *shm = shm_of(channel);
    uint64_t name = heap_name_of(shm, memory, 1), offset = name - heap_start(shm, shm->index);
    struct extent *extent =
        name ? bsearch(&offset, shm->extents, shm->extent_count, sizeof *extent, compare_offsets) : NULL;
    if (!extent)
        return false;
    give_back(shm, *extent);
    memmove(extent, extent + 1, (shm->extents + --shm->extent_count - extent) * sizeof *extent);
    return true;
}

void heap_close(struct shm *shm)
{
    for (int index = 0; index < shm->count; index++) {
        for (struct window *window = &shm->windows[index], *older; window && window->memory; window = older) {
            older = window->older;
            /* A program may still read its MPI_Alloc_mem memory after MPI_Finalize. */
            if (index != shm->index)
                munmap(window->memory, window->size);
            if (window != &shm->windows[index])
                free(window);
        }
    }
    free(shm->windows);
    free(shm->extents);
}
