/* Gives back the arguments with which a datatype was made. */
#include "mpi/type/record.h"
#include <string.h>

static const struct type_record named = {.combiner = MPI_COMBINER_NAMED};

/* `form` is COUNTS in a _c call, and otherwise INTS. */
static int resolve_record(MPI_Datatype handle, enum width form, const struct type_record **record)
{
    struct datatype *type;
    TRY(resolve_type(NULL, handle, &type));
    *record = type_record(type) ? type_record(type) : &named;
    if (form == INTS && (*record)->lengths[COUNTS] > 0)
        return raise_error(NULL, MPI_ERR_TYPE,
                           "the datatype (%s) was made by a _c constructor.\nUse this call's _c form.",
                           type_name(type));
    return MPI_SUCCESS;
}

static int get_envelope(MPI_Datatype handle, enum width form, void *integers, void *addresses,
                        void *large_counts, void *datatypes, int *combiner)
{
    const struct type_record *record;
    TRY(resolve_record(handle, form, &record));
    TRY(give_number(NULL, (int64_t)record->lengths[INTS], form, integers, "num_integers"));
    TRY(give_number(NULL, (int64_t)record->lengths[ADDRESSES], form, addresses, "num_addresses"));
    TRY(give_number(NULL, (int64_t)record->lengths[COUNTS], form, large_counts, "num_large_counts"));
    TRY(give_number(NULL, (int64_t)record->type_count, form, datatypes, "num_datatypes"));
    return give_number(NULL, record->combiner, INTS, combiner, "combiner");
}

/* An array of the caller's. */
struct room {
    void *values;
    MPI_Count length;
};

static int check_room(struct room room, size_t needed, const char *name)
{
    if (room.length < (MPI_Count)needed)
        return raise_error(NULL, MPI_ERR_ARG,
                           "%s has room for %lld entries, and the datatype has %zu.\n"
                           "Take the lengths from MPI_Type_get_envelope.",
                           name, (long long)room.length, needed);
    return needed > 0 ? check_pointer(NULL, room.values, name) : MPI_SUCCESS;
}

static int get_contents(MPI_Datatype handle, enum width form, const struct room numbers[WIDTHS],
                        struct room types)
{
    static const char *const names[WIDTHS] = {"array_of_integers", "array_of_addresses",
                                              "array_of_large_counts"};
    const struct type_record *record;
    TRY(resolve_record(handle, form, &record));
    if (record == &named)
        return raise_error(NULL, MPI_ERR_TYPE,
                           "%s is predefined, and has no contents.\n"
                           "Stop decoding where MPI_Type_get_envelope gives MPI_COMBINER_NAMED.",
                           predefined_type(handle)->name);
    TRY(check_room(types, record->type_count, "array_of_datatypes"));
    for (int width = 0; width < WIDTHS; width++) {
        TRY(check_room(numbers[width], record->lengths[width], names[width]));
        if (record->lengths[width] > 0)
            memcpy(numbers[width].values, record->numbers[width], record->lengths[width] * width_size(width));
    }
    for (size_t i = 0; i < record->type_count; i++) {
        struct type_record *part = type_record(record->types[i]);
        if (part) {
            part->handles++;
            type_hold(&part->type);
        }
        ((MPI_Datatype *)types.values)[i] = record->types[i]->handle;
    }
    return MPI_SUCCESS;
}

int PMPI_Type_get_envelope(MPI_Datatype datatype, int *num_integers, int *num_addresses, int *num_datatypes,
                           int *combiner)
{
    ENTER();
    int none;
    return get_envelope(datatype, INTS, num_integers, num_addresses, &none, num_datatypes, combiner);
}
EXPORT(MPI_Type_get_envelope);

int PMPI_Type_get_envelope_c(MPI_Datatype datatype, MPI_Count *num_integers, MPI_Count *num_addresses,
                             MPI_Count *num_large_counts, MPI_Count *num_datatypes, int *combiner)
{
    ENTER();
    return get_envelope(datatype, COUNTS, num_integers, num_addresses, num_large_counts, num_datatypes,
                        combiner);
}
EXPORT(MPI_Type_get_envelope_c);

int PMPI_Type_get_contents(MPI_Datatype datatype, int max_integers, int max_addresses, int max_datatypes,
                           int integers[], MPI_Aint addresses[], MPI_Datatype datatypes[])
{
    ENTER();
    struct room numbers[WIDTHS] = {{integers, max_integers}, {addresses, max_addresses}};
    return get_contents(datatype, INTS, numbers, (struct room){datatypes, max_datatypes});
}
EXPORT(MPI_Type_get_contents);

int PMPI_Type_get_contents_c(MPI_Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses,
                             MPI_Count max_large_counts, MPI_Count max_datatypes, int integers[],
                             MPI_Aint addresses[], MPI_Count large_counts[], MPI_Datatype datatypes[])
{
    ENTER();
    struct room numbers[WIDTHS] = {
        {integers, max_integers}, {addresses, max_addresses}, {large_counts, max_large_counts}};
    return get_contents(datatype, COUNTS, numbers, (struct room){datatypes, max_datatypes});
}
EXPORT(MPI_Type_get_contents_c);
