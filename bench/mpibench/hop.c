/* Each figure is the median of short bursts, so that an interrupt or a late start does not move it. */
#include "hop.h"

#include <stdlib.h>

enum { TRIPS_PER_LINE = 16, RING_LAPS = 5 };

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[count / 2];
}

static void round_trip(struct hopper *hopper, struct line *out, struct line *back)
{
    unsigned long turn = hopper->turn += 2;
    if (hopper->side == 0) {
        line_post(out, turn);
        line_await(back, turn + 1);
    } else {
        line_await(out, turn);
        line_post(back, turn + 1);
    }
}

double shared_line_hop(struct hopper *hopper)
{
    /* A line's address decides which cache slice serves it, so each burst takes another line. */
    double hops[HOP_LINES];
    for (int i = 0; i < HOP_LINES; i++) {
        struct line *line = &hopper->area->shared[i];
        round_trip(hopper, line, line);
        double start = now();
        for (int trip = 0; trip < TRIPS_PER_LINE; trip++)
            round_trip(hopper, line, line);
        hops[i] = 1e6 * (now() - start) / (2 * TRIPS_PER_LINE);
    }
    return median(hops, HOP_LINES);
}

double ring_hop(struct hopper *hopper)
{
    double hops[RING_LAPS];
    for (int lap = 0; lap < RING_LAPS; lap++) {
        double start = now();
        for (int slot = 0; slot < RING_SLOTS; slot++)
            round_trip(hopper, &hopper->area->ring[0][slot], &hopper->area->ring[1][slot]);
        hops[lap] = 1e6 * (now() - start) / (2 * RING_SLOTS);
    }
    return median(hops, RING_LAPS);
}
