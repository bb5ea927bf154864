// Makes a call wait its turn while OpenBLAS has no buffer left for it. Past the end of its table, the library crashes.
#pragma once

#include "spin/copies.h"

// Call once a copy has its detours.
void guard_buffers(const struct copy *copy, bool has_started);

// In place of blas_memory_alloc and blas_memory_free.
long take_buffer(long purpose, const struct detour *detour);
long return_buffer(long buffer, const struct detour *detour);

// In place of an OpenMP build's exec_blas, in which callers spin for the one set of buffers that its teams have.
long run_jobs_in_turn(long count, long jobs, const struct detour *detour);
