#include "fold/context.h"
#include "base/jump.h"

#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#define HAS_FSGSBASE 2 // in AT_HWCAP2, from Linux 5.9
#define X87_FLAGS 0x3f
#ifndef TILE_COMPONENTS // a test names others, where the processor has no AMX
#define TILE_COMPONENTS (3 << 17)
#endif

#define SAVE ".irp saved,rbp,rbx,r12,r13,r14,r15\n push %\\saved\n .endr\n mov %rsp, (%rdi)\n"
#define RESUME ".irp saved,r15,r14,r13,r12,rbx,rbp\n pop %\\saved\n .endr\n ret\n"

__asm__(HIDDEN_IN_ASSEMBLY("switch_stack", SAVE "mov %rsi, %rsp\n" RESUME));
__asm__(HIDDEN_IN_ASSEMBLY("call_on_stack", ".cfi_startproc\n .cfi_undefined rip\n" SAVE "mov %rdi, %rbx\n"
                                            "mov %rsi, %rsp\n"
                                            "mov %rcx, %rdi\n"
                                            "call *%rdx\n"
                                            "mov (%rbx), %rsp\n" RESUME ".cfi_endproc\n"));

static bool writes_base_itself;
static size_t tile_bytes; // 0 without AMX

bool contexts_can_move(void) {
    writes_base_itself = getauxval(AT_HWCAP2) & HAS_FSGSBASE;
    unsigned a, b, c, d;
    if (__get_cpuid(1, &a, &b, &c, &d) && c & bit_OSXSAVE && __get_cpuid_count(13, 0, &a, &b, &c, &d) &&
        a & TILE_COMPONENTS)
        tile_bytes = c;
    uint64_t shadow_stack = 0;
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(shadow_stack)); // rdssp, or nothing without one
    return !shadow_stack;
}

void set_thread_pointer(void *pointer) {
    if (likely(writes_base_itself))
        __asm__ volatile("wrfsbase %0" : : "r"(pointer) : "memory");
    else
        call_kernel(SYS_arch_prctl, ARCH_SET_FS, (long)pointer, 0, 0);
}

static uint64_t x87_state(void) {
    uint16_t control, status;
    __asm__ volatile("fnstcw %0\n fnstsw %1" : "=m"(control), "=a"(status));
    return (uint64_t)control << 16 | (status & X87_FLAGS);
}

static bool tiles_are_in_use(void) {
    uint32_t in_use, upper;
    __asm__ volatile("xgetbv" : "=a"(in_use), "=d"(upper) : "c"(1));
    return in_use & TILE_COMPONENTS;
}

static void load_tiles(const void *area) {
    __asm__ volatile("xrstor64 (%0)" : : "r"(area), "a"(TILE_COMPONENTS), "d"(0) : "memory");
}

void save_thread_registers(struct thread_registers *saved) {
    saved->fp.controls = x87_state();
    saved->fp.flags = __builtin_ia32_stmxcsr();
    if (likely(!(saved->has_tiles = tile_bytes && tiles_are_in_use()))) return;
    __asm__ volatile("xsave64 (%0)" : : "r"(saved->tiles), "a"(TILE_COMPONENTS), "d"(0) : "memory");
    // An area of zeros resets them, as the next context expects.
    load_tiles((char *)saved->tiles + ((tile_bytes + 63) & -64));
}

void restore_thread_registers(const struct thread_registers *saved, struct fp_state present) {
    if (unlikely(saved->has_tiles)) load_tiles(saved->tiles);
    if (present.flags != saved->fp.flags) __builtin_ia32_ldmxcsr((uint32_t)saved->fp.flags);
    if (likely(present.controls == saved->fp.controls)) return;
    uint16_t environment[14];
    __asm__ volatile("fnstenv %0" : "=m"(environment));
    environment[0] = saved->fp.controls >> 16;
    environment[2] = (environment[2] & 0x7f00) | (saved->fp.controls & X87_FLAGS);
    __asm__ volatile("fldenv %0" : : "m"(environment));
}
