/* Lays out the rings and batons of two ranks. */
#include "shm/shm.h"

/* Longer rings are faster, so the peers share out a budget. The shortest make a pair of three pages. */
enum { LINES_FOR_ALL = 2048, FEWEST_RING_LINES = 82, PACKETS_IN_RING = 24, MOST_PACKET_LINES = 33 };
static_assert((uint64_t)MOST_PACKET_LINES * LINE < STAMP_ELSEWHERE, "a stamp has room for the size");

static size_t ring_size(const struct shm *shm)
{
    return roundup(sizeof(struct ring) + (shm->ring_lines + shm->packet_lines - 1) * LINE, APART);
}

size_t pair_plan(struct shm *shm)
{
    shm->ring_lines = MAX(LINES_FOR_ALL / shm->count, FEWEST_RING_LINES);
    shm->packet_lines = MIN(MAX(shm->ring_lines / PACKETS_IN_RING, 2), MOST_PACKET_LINES);
    return 2 * ring_size(shm) + (size_t)BATONS * BATON_LINES * LINE;
}

void pair_connect(struct neighbour *neighbour, char *pair)
{
    const struct shm *shm = neighbour->shm;
    size_t ours = shm->index > neighbour->index, theirs = !ours;
    struct slot *batons = (struct slot *)(pair + 2 * ring_size(shm));
    neighbour->batons[0] = batons + ours * BATON_LINES;
    neighbour->batons[1] = batons + theirs * BATON_LINES;
    neighbour->batons_held = 1;
    neighbour->baton_to_claim = neighbour;

    neighbour->out = (struct ring *)(pair + ours * ring_size(shm));
    neighbour->write_at = neighbour->write_limit = neighbour->out->slots;
    neighbour->write_end = neighbour->out->slots + shm->ring_lines;
    neighbour->write_stamp = STAMP_NEXT | (ours ? STAMP_DIRECTION : 0);

    neighbour->in = (struct ring *)(pair + theirs * ring_size(shm));
    neighbour->read_at = neighbour->report_at = neighbour->in->slots;
    neighbour->read_stamp = neighbour->write_stamp ^ STAMP_DIRECTION;
}
