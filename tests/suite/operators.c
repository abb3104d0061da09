/* Every predefined operator on every predefined type: the right values where it is defined, and MPI_ERR_OP
 * where it is not. Lengths and offsets reach both the vector loops and their ends. */
#include "check.h"
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

enum kind {
    SIGNED = 1,
    UNSIGNED = 2,
    REAL = 4,
    COMPLEX = 8,
    LOGICAL = 16,
    BYTE = 32,
    PAIR = 64,
    OTHER = 128
};
enum { INTEGER = SIGNED | UNSIGNED, COUNT = 71, WIDEST = 2 * sizeof(long double) };

static const struct op {
    MPI_Op handle;
    int kinds;
} ops[] = {
    {MPI_SUM, INTEGER | REAL | COMPLEX},
    {MPI_PROD, INTEGER | REAL | COMPLEX},
    {MPI_MIN, INTEGER | REAL},
    {MPI_MAX, INTEGER | REAL},
    {MPI_LAND, INTEGER | LOGICAL},
    {MPI_LOR, INTEGER | LOGICAL},
    {MPI_LXOR, INTEGER | LOGICAL},
    {MPI_BAND, INTEGER | BYTE},
    {MPI_BOR, INTEGER | BYTE},
    {MPI_BXOR, INTEGER | BYTE},
    {MPI_MINLOC, PAIR},
    {MPI_MAXLOC, PAIR},
    {MPI_REPLACE, 0},
    {MPI_NO_OP, 0},
};

struct scalar {
    enum kind kind;
    size_t size;
};

#define S(type)                                                                                              \
    {                                                                                                        \
        SIGNED, sizeof(type)                                                                                 \
    }
#define U(type)                                                                                              \
    {                                                                                                        \
        UNSIGNED, sizeof(type)                                                                               \
    }
#define R(type)                                                                                              \
    {                                                                                                        \
        REAL, sizeof(type)                                                                                   \
    }

static const struct type {
    MPI_Datatype handle;
    enum kind kind;
    struct scalar first, second; /* the second is an imaginary part or an index */
} types[] = {
    {MPI_CHAR, SIGNED, S(char), {0}},
    {MPI_SIGNED_CHAR, SIGNED, S(char), {0}},
    {MPI_SHORT, SIGNED, S(short), {0}},
    {MPI_INT, SIGNED, S(int), {0}},
    {MPI_LONG, SIGNED, S(long), {0}},
    {MPI_LONG_LONG, SIGNED, S(long long), {0}},
    {MPI_INT8_T, SIGNED, S(int8_t), {0}},
    {MPI_INT16_T, SIGNED, S(int16_t), {0}},
    {MPI_INT32_T, SIGNED, S(int32_t), {0}},
    {MPI_INT64_T, SIGNED, S(int64_t), {0}},
    {MPI_AINT, SIGNED, S(MPI_Aint), {0}},
    {MPI_COUNT, SIGNED, S(MPI_Count), {0}},
    {MPI_OFFSET, SIGNED, S(MPI_Offset), {0}},
    {MPI_INTEGER, SIGNED, S(int32_t), {0}},
    {MPI_INTEGER1, SIGNED, S(int8_t), {0}},
    {MPI_INTEGER2, SIGNED, S(int16_t), {0}},
    {MPI_INTEGER4, SIGNED, S(int32_t), {0}},
    {MPI_INTEGER8, SIGNED, S(int64_t), {0}},
    {MPI_UNSIGNED_CHAR, UNSIGNED, U(char), {0}},
    {MPI_UNSIGNED_SHORT, UNSIGNED, U(short), {0}},
    {MPI_UNSIGNED, UNSIGNED, U(int), {0}},
    {MPI_UNSIGNED_LONG, UNSIGNED, U(long), {0}},
    {MPI_UNSIGNED_LONG_LONG, UNSIGNED, U(long long), {0}},
    {MPI_UINT8_T, UNSIGNED, U(int8_t), {0}},
    {MPI_UINT16_T, UNSIGNED, U(int16_t), {0}},
    {MPI_UINT32_T, UNSIGNED, U(int32_t), {0}},
    {MPI_UINT64_T, UNSIGNED, U(int64_t), {0}},
    {MPI_FLOAT, REAL, R(float), {0}},
    {MPI_DOUBLE, REAL, R(double), {0}},
    {MPI_LONG_DOUBLE, REAL, R(long double), {0}},
    {MPI_REAL, REAL, R(float), {0}},
    {MPI_DOUBLE_PRECISION, REAL, R(double), {0}},
    {MPI_REAL4, REAL, R(float), {0}},
    {MPI_REAL8, REAL, R(double), {0}},
    {MPI_C_FLOAT_COMPLEX, COMPLEX, R(float), R(float)},
    {MPI_C_DOUBLE_COMPLEX, COMPLEX, R(double), R(double)},
    {MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX, R(long double), R(long double)},
    {MPI_CXX_FLOAT_COMPLEX, COMPLEX, R(float), R(float)},
    {MPI_CXX_DOUBLE_COMPLEX, COMPLEX, R(double), R(double)},
    {MPI_CXX_LONG_DOUBLE_COMPLEX, COMPLEX, R(long double), R(long double)},
    {MPI_COMPLEX, COMPLEX, R(float), R(float)},
    {MPI_DOUBLE_COMPLEX, COMPLEX, R(double), R(double)},
    {MPI_COMPLEX8, COMPLEX, R(float), R(float)},
    {MPI_COMPLEX16, COMPLEX, R(double), R(double)},
    {MPI_C_BOOL, LOGICAL, U(bool), {0}},
    {MPI_CXX_BOOL, LOGICAL, U(bool), {0}},
    {MPI_LOGICAL, LOGICAL, U(int32_t), {0}},
    {MPI_LOGICAL1, LOGICAL, U(int8_t), {0}},
    {MPI_LOGICAL2, LOGICAL, U(int16_t), {0}},
    {MPI_LOGICAL4, LOGICAL, U(int32_t), {0}},
    {MPI_LOGICAL8, LOGICAL, U(int64_t), {0}},
    {MPI_BYTE, BYTE, U(char), {0}},
    {MPI_SHORT_INT, PAIR, S(short), S(int)},
    {MPI_2INT, PAIR, S(int), S(int)},
    {MPI_LONG_INT, PAIR, S(long), S(int)},
    {MPI_FLOAT_INT, PAIR, R(float), S(int)},
    {MPI_DOUBLE_INT, PAIR, R(double), S(int)},
    {MPI_LONG_DOUBLE_INT, PAIR, R(long double), S(int)},
    {MPI_2INTEGER, PAIR, S(int32_t), S(int32_t)},
    {MPI_2REAL, PAIR, R(float), R(float)},
    {MPI_2DOUBLE_PRECISION, PAIR, R(double), R(double)},
    {MPI_PACKED, OTHER, U(char), {0}},
    {MPI_CHARACTER, OTHER, U(char), {0}},
    {MPI_WCHAR, OTHER, U(wchar_t), {0}},
    {MPI_REAL2, OTHER, U(int16_t), {0}},
    {MPI_COMPLEX4, OTHER, U(int32_t), {0}},
#ifdef __SIZEOF_INT128__
    {MPI_INTEGER16, SIGNED, S(__int128_t), {0}},
    {MPI_LOGICAL16, LOGICAL, U(__int128_t), {0}},
#endif
};

/* Operands are small whole numbers, so one reference serves every type; unsigned ones wrap around. */
struct value {
    long long first, second;
};

union storage {
    float f;
    double d;
    long double l;
    unsigned char bytes[sizeof(long double) > 16 ? sizeof(long double) : 16];
};

static union storage encode(struct scalar scalar, long long number)
{
    union storage storage = {.bytes = {0}};
    if (scalar.kind != REAL) {
        for (size_t i = 0; i < scalar.size; i++)
            storage.bytes[__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? scalar.size - 1 - i : i] =
                (unsigned char)(number >> (i < 8 ? 8 * i : 63));
    } else if (scalar.size == sizeof(float)) {
        storage.f = (float)number;
    } else if (scalar.size == sizeof(double)) {
        storage.d = (double)number;
    } else {
        storage.l = (long double)number;
    }
    return storage;
}

static bool holds(const unsigned char *at, struct scalar scalar, long long number)
{
    union storage found = {.bytes = {0}}, wanted = encode(scalar, number);
    memcpy(found.bytes, at, scalar.size);
    if (scalar.kind != REAL)
        return memcmp(found.bytes, wanted.bytes, scalar.size) == 0;
    return scalar.size == sizeof(float)    ? found.f == wanted.f
           : scalar.size == sizeof(double) ? found.d == wanted.d
                                           : found.l == wanted.l;
}

static struct value reference(MPI_Op op, enum kind kind, struct value left, struct value right)
{
    long long a = left.first, b = right.first;
    bool less = kind == UNSIGNED ? (unsigned long long)a < (unsigned long long)b : a < b;
    if (op == MPI_SUM)
        return (struct value){a + b, left.second + right.second};
    if (op == MPI_PROD)
        return (struct value){a * b - left.second * right.second, a * right.second + left.second * b};
    if (op == MPI_MIN || op == MPI_MINLOC || op == MPI_MAX || op == MPI_MAXLOC) {
        if (a == b)
            return left.second < right.second ? left : right;
        return less == (op == MPI_MIN || op == MPI_MINLOC) ? left : right;
    }
    if (op == MPI_LAND || op == MPI_LOR || op == MPI_LXOR)
        return (struct value){op == MPI_LAND ? a && b : op == MPI_LOR ? a || b : !a != !b, 0};
    return (struct value){op == MPI_BAND ? a & b : op == MPI_BOR ? a | b : a ^ b, 0};
}

static size_t second_offset(const struct type *type)
{
    return type->first.size > type->second.size ? type->first.size : type->second.size;
}

static struct value store_random(unsigned char *at, const struct type *type, uint64_t *seed)
{
    long long range = random_below(seed, 2) ? 2 : 100;
    struct value value = {(long long)random_below(seed, 2 * range) - range, 0};
    if (type->kind == LOGICAL)
        value.first &= 1;
    memcpy(at, encode(type->first, value.first).bytes, type->first.size);
    if (type->second.size) {
        value.second = (long long)random_below(seed, 200) - 100;
        memcpy(at + second_offset(type), encode(type->second, value.second).bytes, type->second.size);
    }
    return value;
}

static void check_pair(const struct op *op, const struct type *type, int count, size_t shift, uint64_t *seed)
{
    static _Alignas(32) unsigned char lefts[(COUNT + 2) * WIDEST], rights[(COUNT + 2) * WIDEST];
    unsigned char *left = lefts + shift, *right = rights + shift;
    MPI_Aint lb, extent;
    MPI_Type_get_extent(type->handle, &lb, &extent);
    struct value wanted[COUNT + 1];
    for (int i = 0; i <= count; i++) {
        struct value a = store_random(left + i * extent, type, seed);
        struct value b = store_random(right + i * extent, type, seed);
        wanted[i] = i < count ? reference(op->handle, type->kind, a, b) : b;
    }
    int class;
    MPI_Error_class(MPI_Reduce_local(left, right, count, type->handle, op->handle), &class);
    CHECK_EQUAL(class, op->kinds & type->kind ? MPI_SUCCESS : MPI_ERR_OP);
    for (int i = 0; class == MPI_SUCCESS && i <= count; i++) {
        CHECK(holds(right + i * extent, type->first, wanted[i].first));
        CHECK(holds(right + i * extent + second_offset(type), type->second, wanted[i].second));
    }
}

/* The exact real part is 2^-54, which only a fused or wider multiplication would keep. */
static void check_rounding(void)
{
    double x = 1 + 0x1p-27, left[2] = {x, 1}, right[2] = {x, 1 + 0x1p-26};
    MPI_Reduce_local(left, right, 1, MPI_C_DOUBLE_COMPLEX, MPI_PROD);
    CHECK(right[0] == 0);
}

static void check_quadruple_precision(void)
{
#ifdef __FLT128_MANT_DIG__
    _Float128 tiny = 0x1p-100, left[2] = {tiny, 2}, right[2] = {1, 3};
    CHECK_EQUAL(MPI_Reduce_local(left, right, 2, MPI_REAL16, MPI_SUM), MPI_SUCCESS);
    CHECK(right[0] - 1 == tiny && right[1] == 5);
    left[0] = 0;
    CHECK_EQUAL(MPI_Reduce_local(left, right, 1, MPI_COMPLEX32, MPI_PROD), MPI_SUCCESS);
    CHECK(right[0] == -10 && right[1] - 2 == 2 * tiny);
#endif
}

int main(void)
{
    test_begin();
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    uint64_t seed = 1;
    for (size_t i = rank; i < LENGTH(types); i += size) {
        for (size_t j = 0; j < LENGTH(ops); j++) {
            check_pair(&ops[j], &types[i], 3, 0, &seed);
            if (ops[j].kinds & types[i].kind)
                check_pair(&ops[j], &types[i], COUNT, 1, &seed);
        }
    }
    check_rounding();
    check_quadruple_precision();
    return test_end();
}
