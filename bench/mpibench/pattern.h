/* The data that --fresh and -c write and check. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void write_pattern(void *buffer, size_t bytes, uint64_t seed);
bool pattern_holds(const void *buffer, size_t bytes, uint64_t seed);
