/* The constructors that take counts, strides and lists of blocks. */
#include "mpi/type/record.h"
#include "type/build.h"

static int contiguous(struct numbers count, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    struct recipe recipe = {MPI_COMBINER_CONTIGUOUS, &oldtype, 1, {count}};
    TRY(check_count(NULL, number_at(count, 0)));
    TRY(check_recipe(&recipe, newtype));
    struct datatype draft = type_draft(recipe_type(&recipe, 0));
    type_repeat(&draft, number_at(count, 0), 1, draft.extent);
    return type_publish(&draft, &recipe, newtype);
}

static int vector(int combiner, struct numbers count, struct numbers length, struct numbers stride,
                  MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    struct recipe recipe = {combiner, &oldtype, 1, {count, length, stride}};
    TRY(check_count(NULL, number_at(count, 0)));
    TRY(check_not_negative(NULL, number_at(length, 0), "the block length"));
    TRY(check_recipe(&recipe, newtype));
    const struct datatype *old = recipe_type(&recipe, 0);
    struct datatype draft = type_draft(old);
    type_repeat(&draft, number_at(length, 0), 1, old->extent);
    type_repeat(&draft, number_at(count, 0), number_at(stride, 0),
                combiner == MPI_COMBINER_VECTOR ? old->extent : 1);
    return type_publish(&draft, &recipe, newtype);
}

/* The indexed types and structs. A single length, or a single type, serves every block. */
static int blocks(int combiner, struct numbers count, struct numbers lengths, struct numbers displacements,
                  const MPI_Datatype *types, MPI_Datatype *newtype)
{
    MPI_Count block_count = number_at(count, 0);
    struct recipe recipe = {
        combiner, types, combiner == MPI_COMBINER_STRUCT ? block_count : 1, {count, lengths, displacements}};
    TRY(check_count(NULL, block_count));
    TRY(check_recipe(&recipe, newtype));
    for (MPI_Count i = 0; i < lengths.length; i++)
        if (number_at(lengths, i) < 0)
            return raise_error(NULL, MPI_ERR_ARG, "the length of block %lld is %lld.\nPass 0 or more.",
                               (long long)i, (long long)number_at(lengths, i));

    bool in_extents = combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_INDEXED_BLOCK;
    struct type_sequence sequence = {0};
    for (MPI_Count i = 0; i < block_count; i++) {
        const struct datatype *old = recipe_type(&recipe, recipe.type_count == 1 ? 0 : i);
        type_append_block(&sequence, old, number_at(lengths, lengths.length == 1 ? 0 : i),
                          number_at(displacements, i), in_extents ? old->extent : 1);
    }
    struct datatype draft = type_join(&sequence);
    return type_publish(&draft, &recipe, newtype);
}

static int resized(struct numbers lb, struct numbers extent, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    struct recipe recipe = {MPI_COMBINER_RESIZED, &oldtype, 1, {lb, extent}};
    TRY(check_recipe(&recipe, newtype));
    struct datatype draft = type_draft(recipe_type(&recipe, 0));
    type_resize(&draft, number_at(lb, 0), number_at(extent, 0), 1);
    return type_publish(&draft, &recipe, newtype);
}

int PMPI_Type_contiguous(int count, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    ENTER();
    return contiguous(ints(&count, 1), oldtype, newtype);
}
EXPORT(MPI_Type_contiguous);

int PMPI_Type_contiguous_c(MPI_Count count, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    ENTER();
    return contiguous(counts(&count, 1), oldtype, newtype);
}
EXPORT(MPI_Type_contiguous_c);

int PMPI_Type_vector(int count, int blocklength, int stride, MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    ENTER();
    return vector(MPI_COMBINER_VECTOR, ints(&count, 1), ints(&blocklength, 1), ints(&stride, 1), oldtype,
                  newtype);
}
EXPORT(MPI_Type_vector);

int PMPI_Type_vector_c(MPI_Count count, MPI_Count blocklength, MPI_Count stride, MPI_Datatype oldtype,
                       MPI_Datatype *newtype)
{
    ENTER();
    return vector(MPI_COMBINER_VECTOR, counts(&count, 1), counts(&blocklength, 1), counts(&stride, 1),
                  oldtype, newtype);
}
EXPORT(MPI_Type_vector_c);

int PMPI_Type_create_hvector(int count, int blocklength, MPI_Aint stride, MPI_Datatype oldtype,
                             MPI_Datatype *newtype)
{
    ENTER();
    return vector(MPI_COMBINER_HVECTOR, ints(&count, 1), ints(&blocklength, 1), addresses(&stride, 1),
                  oldtype, newtype);
}
EXPORT(MPI_Type_create_hvector);

int PMPI_Type_create_hvector_c(MPI_Count count, MPI_Count blocklength, MPI_Count stride, MPI_Datatype oldtype,
                               MPI_Datatype *newtype)
{
    ENTER();
    return vector(MPI_COMBINER_HVECTOR, counts(&count, 1), counts(&blocklength, 1), counts(&stride, 1),
                  oldtype, newtype);
}
EXPORT(MPI_Type_create_hvector_c);

int PMPI_Type_indexed(int count, const int blocklengths[], const int displacements[], MPI_Datatype oldtype,
                      MPI_Datatype *newtype)
{
    ENTER();
    return blocks(MPI_COMBINER_INDEXED, ints(&count, 1), ints(blocklengths, count),
                  ints(displacements, count), &oldtype, newtype);
}
EXPORT(MPI_Type_indexed);

int PMPI_Type_indexed_c(MPI_Count count, const MPI_Count blocklengths[], const MPI_Count displacements[],
                        MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    ENTER();
    return blocks(MPI_COMBINER_INDEXED, counts(&count, 1), counts(blocklengths, count),
                  counts(displacements, count), &oldtype, newtype);
}
EXPORT(MPI_Type_indexed_c);

int PMPI_Type_create_hindexed(int count, const int blocklengths[], const MPI_Aint displacements[],
                              MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    ENTER();
    return blocks(MPI_COMBINER_HINDEXED, ints(&count, 1), ints(blocklengths, count),
                  addresses(displacements, count), &oldtype, newtype);
}
EXPORT(MPI_Type_create_hindexed);

int PMPI_Type_create_hindexed_c(MPI_Count count, const MPI_Count blocklengths[],
                                const MPI_Count displacements[], MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    ENTER();
    return blocks(MPI_COMBINER_HINDEXED, counts(&count, 1), counts(blocklengths, count),
                  counts(displacements, count), &oldtype, newtype);
}
EXPORT(MPI_Type_create_hindexed_c);

int PMPI_Type_create_indexed_block(int count, int blocklength, const int displacements[],
                                   MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    ENTER();
    return blocks(MPI_COMBINER_INDEXED_BLOCK, ints(&count, 1), ints(&blocklength, 1),
                  ints(displacements, count), &oldtype, newtype);
}
EXPORT(MPI_Type_create_indexed_block);

int PMPI_Type_create_indexed_block_c(MPI_Count count, MPI_Count blocklength, const MPI_Count displacements[],
                                     MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    ENTER();
    return blocks(MPI_COMBINER_INDEXED_BLOCK, counts(&count, 1), counts(&blocklength, 1),
                  counts(displacements, count), &oldtype, newtype);
}
EXPORT(MPI_Type_create_indexed_block_c);

int PMPI_Type_create_hindexed_block(int count, int blocklength, const MPI_Aint displacements[],
                                    MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    ENTER();
    return blocks(MPI_COMBINER_HINDEXED_BLOCK, ints(&count, 1), ints(&blocklength, 1),
                  addresses(displacements, count), &oldtype, newtype);
}
EXPORT(MPI_Type_create_hindexed_block);

int PMPI_Type_create_hindexed_block_c(MPI_Count count, MPI_Count blocklength, const MPI_Count displacements[],
                                      MPI_Datatype oldtype, MPI_Datatype *newtype)
{
    ENTER();
    return blocks(MPI_COMBINER_HINDEXED_BLOCK, counts(&count, 1), counts(&blocklength, 1),
                  counts(displacements, count), &oldtype, newtype);
}
EXPORT(MPI_Type_create_hindexed_block_c);

int PMPI_Type_create_struct(int count, const int blocklengths[], const MPI_Aint displacements[],
                            const MPI_Datatype types[], MPI_Datatype *newtype)
{
    ENTER();
    return blocks(MPI_COMBINER_STRUCT, ints(&count, 1), ints(blocklengths, count),
                  addresses(displacements, count), types, newtype);
}
EXPORT(MPI_Type_create_struct);

int PMPI_Type_create_struct_c(MPI_Count count, const MPI_Count blocklengths[],
                              const MPI_Count displacements[], const MPI_Datatype types[],
                              MPI_Datatype *newtype)
{
    ENTER();
    return blocks(MPI_COMBINER_STRUCT, counts(&count, 1), counts(blocklengths, count),
                  counts(displacements, count), types, newtype);
}
EXPORT(MPI_Type_create_struct_c);

int PMPI_Type_create_resized(MPI_Datatype oldtype, MPI_Aint lb, MPI_Aint extent, MPI_Datatype *newtype)
{
    ENTER();
    return resized(addresses(&lb, 1), addresses(&extent, 1), oldtype, newtype);
}
EXPORT(MPI_Type_create_resized);

int PMPI_Type_create_resized_c(MPI_Datatype oldtype, MPI_Count lb, MPI_Count extent, MPI_Datatype *newtype)
{
    ENTER();
    return resized(counts(&lb, 1), counts(&extent, 1), oldtype, newtype);
}
EXPORT(MPI_Type_create_resized_c);
