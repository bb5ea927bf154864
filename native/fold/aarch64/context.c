#include "fold/context.h"
#include "base/jump.h"

#include <sys/auxv.h>
#include <sys/syscall.h>

#define HAS_SME (1 << 23) // in AT_HWCAP2
#define GET_SHADOW_STACK_STATUS 74

#define REGISTERS(move)                                                                                                \
    move " x19, x20, [sp]\n" move " x21, x22, [sp, 16]\n" move " x23, x24, [sp, 32]\n" move                            \
         " x25, x26, [sp, 48]\n" move " x27, x28, [sp, 64]\n" move " x29, x30, [sp, 80]\n" move                        \
         " d8, d9, [sp, 96]\n" move " d10, d11, [sp, 112]\n" move " d12, d13, [sp, 128]\n" move                        \
         " d14, d15, [sp, 144]\n"
#define SAVE "sub sp, sp, 160\n" REGISTERS("stp") "mov x9, sp\n str x9, [x0]\n"
#define RESUME REGISTERS("ldp") "add sp, sp, 160\n ret\n"

__asm__(HIDDEN_IN_ASSEMBLY("switch_stack", SAVE "mov sp, x1\n" RESUME));
__asm__(HIDDEN_IN_ASSEMBLY("call_on_stack", ".cfi_startproc\n .cfi_undefined x30\n" SAVE "mov x19, x0\n"
                                            "mov sp, x1\n"
                                            "mov x0, x3\n"
                                            "blr x2\n"
                                            "ldr x9, [x19]\n"
                                            "mov sp, x9\n" RESUME ".cfi_endproc\n"));

static bool has_sme;

bool contexts_can_move(void) {
    has_sme = getauxval(AT_HWCAP2) & HAS_SME;
    unsigned long shadow_stack = 0;
    call_kernel(SYS_prctl, GET_SHADOW_STACK_STATUS, (long)&shadow_stack, 0, 0);
    return !shadow_stack;
}

void set_thread_pointer(void *pointer) { __asm__ volatile("msr tpidr_el0, %0" : : "r"(pointer) : "memory"); }

// SME's array may lie dormant across a call. Its ABI has the callee store it and turn it off, and the caller reload it.
static void put_array_away(void) {
    struct lazy_save {
        void *buffer;
        uint16_t slices;
    } * lazy;
    __asm__ volatile("mrs %0, s3_3_c13_c0_5" : "=r"(lazy)); // tpidr2_el0
    if (!lazy) return;
    register uint64_t slice __asm__("x12");
    register char *to __asm__("x13") = lazy->buffer;
    for (slice = 0; to && slice < lazy->slices; slice++)
        __asm__ volatile(".inst 0xe12001a0\n .inst 0x042d582d" // str za[w12, 0], [x13]; addsvl x13, x13, 1
                         : "+r"(to)
                         : "r"(slice)
                         : "memory");
    __asm__ volatile("msr s3_3_c13_c0_5, xzr\n .inst 0xd503447f"); // smstop za
}

void save_thread_registers(struct thread_registers *saved) {
    __asm__ volatile("mrs %0, fpcr\n mrs %1, fpsr" : "=r"(saved->fp.controls), "=r"(saved->fp.flags));
    if (unlikely(has_sme)) put_array_away();
}

void restore_thread_registers(const struct thread_registers *saved, struct fp_state present) {
    if (present.controls != saved->fp.controls) __asm__ volatile("msr fpcr, %0" : : "r"(saved->fp.controls));
    if (present.flags != saved->fp.flags) __asm__ volatile("msr fpsr, %0" : : "r"(saved->fp.flags));
}
