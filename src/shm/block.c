/* Blocks: room for long packets that, like a baton, belongs to whoever last read it. It is then in the cache
 * of the rank that writes it next. Each rank makes one set, and the blocks spread from there with the
 * traffic. */
#include "shm/shm.h"

#include "util/memory.h"

#define BLOCK_SIZE (INDENT + BLOCK_PACKET)

/* More are faster, so the ranks share out a budget. */
enum { BLOCKS_FOR_ALL = 128, FEWEST_IN_SET = 4 };

void blocks_start(struct shm *shm)
{
    shm->blocks_in_set = MAX(BLOCKS_FOR_ALL / MAX(shm->count, 2), FEWEST_IN_SET);
    shm->block_sets = allocate(shm->count, sizeof *shm->block_sets);
    list_init(&shm->sets_held);
}

static void hold(struct shm *shm, struct block_set *set, uint64_t blocks)
{
    if (set->held)
        list_remove(&set->link);
    list_append(&shm->sets_held, &set->link);
    set->held |= blocks;
}

COLD static void make_set(struct shm *shm)
{
    struct block_set *set = &shm->block_sets[shm->index];
    shm->blocks_made = true;
    if (heap_allocate_stretch(shm, &set->stretch, shm->blocks_in_set * BLOCK_SIZE))
        hold(shm, set, UINT64_MAX >> (64 - shm->blocks_in_set));
}

bool blocks_in_hand(struct shm *shm)
{
    if (unlikely(!shm->blocks_made) && list_empty(&shm->sets_held))
        make_set(shm);
    return !list_empty(&shm->sets_held);
}

/* Taking the lowest keeps the pieces of a message side by side, so that the reader's prefetcher runs on. */
void *block_reserve(struct shm *shm)
{
    struct block_set *set = container_of(shm->sets_held.previous, struct block_set, link);
    unsigned number = __builtin_ctzll(set->held);
    set->held &= set->held - 1;
    if (!set->held)
        list_remove(&set->link);
    size_t offset = number * BLOCK_SIZE + INDENT;
    shm->reserved = (struct whereabouts){.name = set->stretch.name + offset, .block = number};
    return set->stretch.memory + offset;
}

void block_keep(struct shm *shm, const struct whereabouts *packet)
{
    struct block_set *set = &shm->block_sets[heap_owner(shm, packet->name)];
    if (unlikely(!set->stretch.memory)) {
        set->stretch.name = packet->name - INDENT - packet->block * BLOCK_SIZE;
        set->stretch.memory = heap_map(&shm->channel, set->stretch.name, shm->blocks_in_set * BLOCK_SIZE);
    }
    if (likely(set->stretch.memory))
        hold(shm, set, UINT64_C(1) << packet->block);
}
