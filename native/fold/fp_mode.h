// A thread's floating-point controls (rounding, flush-to-zero, traps), without its exception flags.
#pragma once

#include <stdint.h>

typedef uint32_t fp_mode;

#if defined(__x86_64__)

#define SSE_CONTROL_BITS 0xffc0u

static inline fp_mode get_fp_mode(void) {
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (fp_mode)x87 << 16 | (__builtin_ia32_stmxcsr() & SSE_CONTROL_BITS);
}

static inline void set_fp_mode(fp_mode mode) {
    uint16_t x87 = mode >> 16;
    __asm__ volatile("fldcw %0" : : "m"(x87));
    __builtin_ia32_ldmxcsr((__builtin_ia32_stmxcsr() & ~SSE_CONTROL_BITS) | (mode & SSE_CONTROL_BITS));
}

#else

static inline fp_mode get_fp_mode(void) {
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return (fp_mode)control;
}

static inline void set_fp_mode(fp_mode mode) { __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode)); }

#endif
