// The rounding and the treatment of denormals in float and double arithmetic. Cheap enough to read at every wait.
#pragma once

#include "base/system.h"

#if defined(__x86_64__)

enum { FP_EXCEPTION_FLAGS = 0x3f };

static inline uint64_t get_fp_mode(void) { return __builtin_ia32_stmxcsr() & ~FP_EXCEPTION_FLAGS; }

static inline void set_fp_mode(uint64_t mode) {
    __builtin_ia32_ldmxcsr(mode | (__builtin_ia32_stmxcsr() & FP_EXCEPTION_FLAGS));
}

#else

static inline uint64_t get_fp_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void set_fp_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }

#endif
