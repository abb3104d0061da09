/* MPI_Dims_create: of all the ways to factor a number, the one whose largest and smallest factors are
 * closest. Ties go to the larger smallest factor, then to the larger next smallest, and so on. */
#include "mpi/object/arguments.h"
#include <limits.h>
#include <string.h>

enum { MOST_FACTORS = 31, MOST_DIVISORS = 1600 }; /* of any int */

struct search {
    int divisors[MOST_DIVISORS], divisor_count; /* ascending */
    int count;                                  /* of the factors wanted */
    int trial[MOST_FACTORS], best[MOST_FACTORS];
    int best_spread;
};

static void find_divisors(struct search *search, int number)
{
    for (int divisor = 1; divisor <= number / divisor; divisor++)
        if (number % divisor == 0)
            search->divisors[search->divisor_count++] = divisor;
    for (int i = search->divisor_count - 1; i >= 0; i--)
        if (number / search->divisors[i] != search->divisors[i])
            search->divisors[search->divisor_count++] = number / search->divisors[i];
}

/* Stops growing once it is past every int. */
static int64_t power(int base, int exponent)
{
    int64_t result = 1;
    while (exponent-- > 0 && result <= INT_MAX)
        result *= base;
    return result;
}

static int largest_prime_factor(const struct search *search, int number)
{
    for (int i = 1; i < search->divisor_count && search->divisors[i] <= number / search->divisors[i];)
        if (number % search->divisors[i] == 0)
            number /= search->divisors[i];
        else
            i++;
    return number;
}

static void keep_if_better(struct search *search)
{
    int at = search->count - 1, spread = search->trial[0] - search->trial[at];
    while (at > 0 && search->trial[at] == search->best[at])
        at--;
    if (spread < search->best_spread ||
        (spread == search->best_spread && search->trial[at] > search->best[at])) {
        search->best_spread = spread;
        memcpy(search->best, search->trial, sizeof search->best);
    }
}

/* Tries the ways to make `rest` from trial[at] onwards, with no factor above `most`. */
static void try_factors(struct search *search, int at, int rest, int most)
{
    if (at == search->count) {
        keep_if_better(search);
        return;
    }
    int least = largest_prime_factor(search, rest), after = search->count - at - 1;
    for (int i = 0; i < search->divisor_count && search->divisors[i] <= most; i++) {
        int factor = search->trial[at] = search->divisors[i];
        if (factor < least || rest % factor != 0 || power(factor, after) < rest / factor)
            continue;
        /* What every factor must reach for the trial to equal the best so far. */
        int needed = MAX(1, search->trial[0] - search->best_spread);
        if (power(needed, after) > rest / factor)
            return;
        if (factor >= needed)
            try_factors(search, at + 1, rest / factor, factor);
    }
}

int PMPI_Dims_create(int nnodes, int ndims, int dims[])
{
    ENTER();
    TRY(check_not_negative(NULL, MPI_ERR_DIMS, ndims, "ndims"));
    TRY(check_array(NULL, ndims, "ndims", dims, "dims"));
    if (nnodes <= 0)
        return raise_error(NULL, MPI_ERR_ARG, "nnodes is %d.\nPass the number of ranks in the grid.", nnodes);
    int rest = nnodes, free_count = 0;
    for (int i = 0; i < ndims; i++) {
        if (dims[i] < 0 || (dims[i] > 0 && rest % dims[i] != 0))
            return raise_error(NULL, MPI_ERR_DIMS,
                               "no grid of %d ranks has the given extents, up to dims[%d] = %d.\n"
                               "Set the extents that are to be chosen to 0; the others must divide nnodes.",
                               nnodes, i, dims[i]);
        free_count += dims[i] == 0;
        rest /= MAX(dims[i], 1);
    }
    if (free_count == 0)
        return rest == 1 ? MPI_SUCCESS
                         : raise_error(NULL, MPI_ERR_DIMS,
                                       "the given extents make a grid of %d ranks, not %d.\n"
                                       "Set the extents that are to be chosen to 0.",
                                       nnodes / rest, nnodes);

    struct search search = {.count = MIN(free_count, MOST_FACTORS), .best_spread = INT_MAX};
    find_divisors(&search, rest);
    try_factors(&search, 0, rest, rest);
    for (int i = 0, chosen = 0; i < ndims; i++)
        if (dims[i] == 0)
            dims[i] = chosen < search.count ? search.best[chosen++] : 1;
    return MPI_SUCCESS;
}
EXPORT(MPI_Dims_create);
