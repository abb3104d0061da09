/* external32 gives the same bytes on every architecture, and the same values back. */
#include "check.h"
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <string.h>

static void check_bytes(const void *value, MPI_Datatype type, const char *wanted, MPI_Aint length)
{
    char packed[64], back[64] = {0}, again[64];
    MPI_Aint position = 0, room;
    MPI_Pack_external_size("external32", 1, type, &room);
    CHECK_EQUAL(room, length);
    MPI_Pack_external("external32", value, 1, type, packed, room, &position);
    CHECK_EQUAL(position, length);
    CHECK(memcmp(packed, wanted, length) == 0);
    position = 0;
    MPI_Unpack_external("external32", packed, room, &position, back, 1, type);
    position = 0;
    MPI_Pack_external("external32", back, 1, type, again, room, &position);
    CHECK(memcmp(again, wanted, length) == 0);
}

#define CHECK_BYTES(c_type, value, type, bytes) check_bytes(&(c_type){value}, type, bytes, sizeof(bytes) - 1)
#define ZEROS_12 "\0\0\0\0\0\0\0\0\0\0\0\0"

static void check_known_bytes(void)
{
    CHECK_BYTES(short, 0x102, MPI_SHORT, "\1\2");
    CHECK_BYTES(int, -2, MPI_INT, "\xff\xff\xff\xfe");
    CHECK_BYTES(long, -2, MPI_LONG, "\xff\xff\xff\xfe");
    CHECK_BYTES(unsigned long, 0x80000001, MPI_UNSIGNED_LONG, "\x80\0\0\1");
    CHECK_BYTES(MPI_Aint, -2, MPI_AINT, "\xff\xff\xff\xff\xff\xff\xff\xfe");
    CHECK_BYTES(int64_t, 0x102030405060708, MPI_INT64_T, "\1\2\3\4\5\6\7\10");
    CHECK_BYTES(wchar_t, 0xfb01, MPI_WCHAR, "\xfb\1");
    CHECK_BYTES(float, 1.5F, MPI_FLOAT, "\x3f\xc0\0\0");
    CHECK_BYTES(double, -2.5, MPI_DOUBLE, "\xc0\4\0\0\0\0\0\0");
    CHECK_BYTES(long double, -2.5L, MPI_LONG_DOUBLE, "\xc0\0\x40\0" ZEROS_12);
    CHECK_BYTES(long double, -0.0L, MPI_LONG_DOUBLE, "\x80\0\0\0" ZEROS_12);
    CHECK_BYTES(long double, INFINITY, MPI_LONG_DOUBLE, "\x7f\xff\0\0" ZEROS_12);
    CHECK_BYTES(long double, NAN, MPI_LONG_DOUBLE, "\x7f\xff\x80\0" ZEROS_12);
#if LDBL_MIN_EXP == -16381
    CHECK_BYTES(long double, LDBL_MIN / 4, MPI_LONG_DOUBLE, "\0\0\x40\0" ZEROS_12);
#endif
    check_bytes((float[]){1.5F, -2}, MPI_C_FLOAT_COMPLEX, "\x3f\xc0\0\0\xc0\0\0\0", 8);
}

/* Enough of them, with gaps and changes of size, to need several steps. */
static void check_structs(void)
{
    enum { COUNT = 3, LONGS = 1100 };
    static struct record {
        char letter;
        long double real;
        long longs[LONGS];
    } out[COUNT], in[COUNT];
    static char packed[COUNT * (1 + 16 + 4 * LONGS)];
    for (int i = 0; i < COUNT; i++) {
        out[i].letter = (char)('a' + i);
        out[i].real = i == 0 ? LDBL_MAX : -1.0L / (3 * i);
        for (int j = 0; j < LONGS; j++)
            out[i].longs[j] = (j - 500L) * (i + 1000);
    }
    MPI_Aint places[] = {offsetof(struct record, letter), offsetof(struct record, real),
                         offsetof(struct record, longs)};
    MPI_Datatype type;
    MPI_Type_create_struct(3, (int[]){1, 1, LONGS}, places,
                           (MPI_Datatype[]){MPI_CHAR, MPI_LONG_DOUBLE, MPI_LONG}, &type);
    MPI_Type_commit(&type);
    MPI_Count position = 0;
    MPI_Pack_external_c("external32", out, COUNT, type, packed, sizeof packed, &position);
    CHECK_EQUAL(position, sizeof packed);
    position = 0;
    MPI_Unpack_external_c("external32", packed, sizeof packed, &position, in, COUNT, type);
    for (int i = 0; i < COUNT; i++) {
        CHECK(in[i].letter == out[i].letter && in[i].real == out[i].real);
        CHECK(memcmp(in[i].longs, out[i].longs, sizeof in[i].longs) == 0);
    }
    MPI_Type_free(&type);
}

static void check_lost_bits(void)
{
    char packed[4];
    int class;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Error_class(
        MPI_Pack_external("external32", &(long){LONG_MAX}, 1, MPI_LONG, packed, 4, &(MPI_Aint){0}), &class);
    CHECK_EQUAL(class, sizeof(long) > 4 ? MPI_ERR_CONVERSION : MPI_SUCCESS);
}

int main(void)
{
    test_begin();
    check_known_bytes();
    check_structs();
    check_lost_bits();
    return test_end();
}
