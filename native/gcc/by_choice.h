// C cannot hand on a variable number of arguments. DEFINE_BY_CHOICE has `entry` ask `choose`, given the return address,
// for a function, and jump there with the arguments as they came. None of them is a floating-point number.
#pragma once

#if defined(__x86_64__)
#define JUMP_TO_CHOICE(choose)                                                                                         \
    "endbr64\n"                                                                                                        \
    ".irp saved,rdi,rsi,rdx,rcx,r8,r9,rax\n push %\\saved\n .cfi_adjust_cfa_offset 8\n .endr\n"                        \
    "mov 56(%rsp), %rdi\n call " choose "\n mov %rax, %r11\n"                                                          \
    ".irp saved,rax,r9,r8,rcx,rdx,rsi,rdi\n pop %\\saved\n .cfi_adjust_cfa_offset -8\n .endr\n"                        \
    "jmp *%r11\n"
#else
#define JUMP_TO_CHOICE(choose)                                                                                         \
    "hint 34\n" /* bti c */                                                                                            \
    "stp x29, x30, [sp, -80]!\n .cfi_def_cfa_offset 80\n .cfi_offset 30, -72\n"                                        \
    "stp x0, x1, [sp, 16]\n stp x2, x3, [sp, 32]\n stp x4, x5, [sp, 48]\n stp x6, x7, [sp, 64]\n"                      \
    "mov x0, x30\n bl " choose "\n mov x16, x0\n"                                                                      \
    "ldp x0, x1, [sp, 16]\n ldp x2, x3, [sp, 32]\n ldp x4, x5, [sp, 48]\n ldp x6, x7, [sp, 64]\n"                      \
    "ldp x29, x30, [sp], 80\n .cfi_def_cfa_offset 0\n .cfi_restore 30\n"                                               \
    "br x16\n"
#endif
#define DEFINE_BY_CHOICE(entry, choose)                                                                                \
    __asm__(".pushsection .text\n .p2align 4\n .globl " entry "\n .type " entry ", %function\n" entry                  \
            ":\n .cfi_startproc\n" JUMP_TO_CHOICE(choose) ".cfi_endproc\n .size " entry ", .-" entry "\n .popsection")
