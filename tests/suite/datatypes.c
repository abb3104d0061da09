/* Random nested datatypes against their type maps: bounds, packing, and messages from tiny to rendezvous
 * sizes. Arguments: how many types, and the seed. */
#include "type_map.h"
#include <string.h>

enum { BACKGROUND = 1, DATA = 2, LARGEST_SPAN = 1 << 20 };

/* Memory for some values of a type, and where in it each packed byte belongs. */
struct values {
    MPI_Datatype type;
    int count;
    size_t size, span;
    uint32_t *places;
    unsigned char *memory;
    void *base;
    bool overlapping;
};

static void *allocate(size_t bytes)
{
    void *memory = calloc(bytes + 1, 1);
    CHECK(memory);
    return memory;
}

static struct values values_new(const struct map *map, long count)
{
    long last = (count - 1) * map_extent(map), low = map->true_lb + MIN(last, 0);
    struct values values = {.type = map->handle, .count = (int)count};
    values.span = map->true_ub + MAX(last, 0) - low;
    values.memory = allocate(values.span);
    values.base = (void *)((uintptr_t)values.memory - low);
    values.places = allocate(count * map->size * sizeof *values.places);
    for (long i = 0; i < count; i++) {
        for (const struct entry *entry = map->entries; entry < map->entries + map->count; entry++) {
            for (long byte = 0; byte < entry->size; byte++) {
                long place = i * map_extent(map) + entry->at + byte - low;
                values.overlapping |= values.memory[place];
                values.memory[place] = 1;
                values.places[values.size++] = (uint32_t)place;
            }
        }
    }
    pattern_fill(values.memory, values.span, DATA);
    return values;
}

static void values_free(struct values *values)
{
    free(values->memory);
    free(values->places);
}

static void check_packed(const struct values *values, const unsigned char *packed)
{
    for (size_t i = 0; i < values->size; i++)
        CHECK_EQUAL(packed[i], pattern_byte(values->places[i], DATA));
}

/* The first `bytes` have arrived in a background, and nothing else has changed. Restores the background. */
static void check_unpacked(const struct values *values, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        CHECK_EQUAL(values->memory[values->places[i]], pattern_byte(values->places[i], DATA));
        values->memory[values->places[i]] = pattern_byte(values->places[i], BACKGROUND);
    }
    CHECK_PATTERN(values->memory, values->span, BACKGROUND);
}

static void check_bounds(const struct map *map)
{
    MPI_Count bytes, lb, extent;
    MPI_Type_size_c(map->handle, &bytes);
    CHECK_EQUAL(bytes, map->size);
    MPI_Type_get_extent_c(map->handle, &lb, &extent);
    CHECK_EQUAL(lb, map->lb);
    CHECK_EQUAL(extent, map_extent(map));
    MPI_Type_get_true_extent_c(map->handle, &lb, &extent);
    CHECK_EQUAL(lb, map->true_lb);
    CHECK_EQUAL(extent, map->true_ub - map->true_lb);
}

static void check_packing(const struct map *map, long count)
{
    struct values values = values_new(map, count);
    int position = 3, room;
    MPI_Pack_size(values.count, values.type, MPI_COMM_WORLD, &room);
    CHECK_EQUAL(room, values.size);
    room += position;
    unsigned char *packed = allocate(room);
    MPI_Pack(values.base, values.count, values.type, packed, room, &position, MPI_COMM_WORLD);
    CHECK_EQUAL(position, room);
    check_packed(&values, packed + 3);
    if (!values.overlapping) {
        pattern_fill(values.memory, values.span, BACKGROUND);
        position = 3;
        MPI_Unpack(packed, room, &position, values.base, values.count, values.type, MPI_COMM_WORLD);
        CHECK_EQUAL(position, room);
        check_unpacked(&values, values.size);
    }
    free(packed);
    values_free(&values);
}

/* A message that stops after a random element must fill just so much, and be counted rightly. */
static void check_short_message(const struct map *map, const struct values *in, const unsigned char *packed,
                                int to, int from, uint64_t *seed)
{
    long elements = between(seed, 0, in->count * map->count - 1), bytes = elements / map->count * map->size;
    for (long i = 0; i < elements % map->count; i++)
        bytes += map->entries[i].size;
    MPI_Status status;
    MPI_Sendrecv(packed, (int)bytes, MPI_PACKED, to, 2, in->base, in->count, in->type, from, 2,
                 MPI_COMM_WORLD, &status);
    check_unpacked(in, bytes);
    int count;
    MPI_Get_elements(&status, in->type, &count);
    CHECK_EQUAL(count, elements);
    MPI_Get_count(&status, in->type, &count);
    CHECK_EQUAL(count, bytes % map->size ? MPI_UNDEFINED : bytes / map->size);
    MPI_Status_set_elements(&status, in->type, (int)elements + 1);
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK_EQUAL(count, bytes + map->entries[elements % map->count].size);
}

static void check_messages(const struct map *map, long count, int distance, uint64_t *seed)
{
    int to = (rank + distance) % size, from = (rank + size - distance % size) % size;
    struct values out = values_new(map, count), in = out;
    unsigned char *packed = allocate(out.size);
    MPI_Sendrecv(out.base, out.count, out.type, to, 0, packed, (int)out.size, MPI_PACKED, from, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check_packed(&out, packed);
    if (!out.overlapping) {
        in.memory = allocate(in.span);
        in.base = (void *)((uintptr_t)out.base - (uintptr_t)out.memory + (uintptr_t)in.memory);
        pattern_fill(in.memory, in.span, BACKGROUND);

        /* The receive comes late, and the sender's type is freed while it is in use. */
        MPI_Datatype copy;
        MPI_Request request;
        MPI_Type_dup(out.type, &copy);
        MPI_Isend(out.base, out.count, copy, to, 1, MPI_COMM_WORLD, &request);
        MPI_Type_free(&copy);
        MPI_Probe(from, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(in.base, in.count, in.type, from, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check_unpacked(&in, in.size);

        if (in.size > 0)
            check_short_message(map, &in, packed, to, from, seed);
        free(in.memory);
    }
    free(packed);
    values_free(&out);
}

/* Enough values for about so many bytes, unless they would lie too far apart. */
static long count_for(const struct map *map, long bytes)
{
    return 1 + MIN(bytes / MAX(map->size, 1), LARGEST_SPAN / MAX(labs(map_extent(map)), 1));
}

/* Fields in separate objects, so that displacements are huge, and may be negative. */
static void check_absolute_addresses(void)
{
    static double far;
    int near = rank, *heap = allocate(2 * sizeof *heap), left = (rank + size - 1) % size;
    far = rank + 0.5;
    heap[1] = -rank;
    MPI_Aint places[3];
    MPI_Get_address(&near, &places[0]);
    MPI_Get_address(&far, &places[1]);
    MPI_Get_address(heap, &places[2]);
    MPI_Datatype type;
    MPI_Type_create_struct(3, (int[]){1, 1, 2}, places, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE, MPI_INT},
                           &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, type, (rank + 1) % size, 3, left, 3, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    CHECK(near == left && far == left + 0.5 && heap[1] == -left);
    MPI_Type_free(&type);
    free(heap);
}

int main(int argc, char **argv)
{
    test_begin();
    long types = argc > 1 ? strtol(argv[1], NULL, 10) : 48;
    uint64_t seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    for (long i = 0; i < types; i++) {
        struct map map = random_map(&seed, (int)between(&seed, 1, 4));
        check_bounds(&map);
        MPI_Type_commit(&map.handle);
        check_packing(&map, 1);
        check_packing(&map, MIN(count_for(&map, 4000), between(&seed, 2, 100)));
        long bytes = i % 8 == 0 ? 150000 : i % 8 < 3 ? 20000 : between(&seed, 0, 1000);
        check_messages(&map, count_for(&map, bytes), i % 5 != 0, &seed);
        map_free(&map);
    }
    check_absolute_addresses();
    return test_end();
}
