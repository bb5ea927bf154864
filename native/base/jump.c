#include "base/jump.h"

#if defined(__x86_64__)

// rax tells a variadic function how many vector registers hold arguments.
__asm__(HIDDEN_IN_ASSEMBLY("jump_as_chosen", ".cfi_startproc\n"
                                             ".irp saved,rax,r9,r8,rcx,rdx,rsi,rdi\n"
                                             "push %\\saved\n"
                                             ".cfi_adjust_cfa_offset 8\n"
                                             ".endr\n"
                                             "mov 56(%rsp), %rdi\n"
                                             "mov %rsp, %rsi\n"
                                             "mov %r11, %rdx\n"
                                             "call *%r10\n"
                                             "mov %rax, %r11\n"
                                             ".irp saved,rdi,rsi,rdx,rcx,r8,r9,rax\n"
                                             "pop %\\saved\n"
                                             ".cfi_adjust_cfa_offset -8\n"
                                             ".endr\n"
                                             "jmp *%r11\n"
                                             ".cfi_endproc\n"));

#else

__asm__(HIDDEN_IN_ASSEMBLY("jump_as_chosen", ".cfi_startproc\n"
                                             "stp x29, x30, [sp, -80]!\n"
                                             ".cfi_def_cfa_offset 80\n"
                                             ".cfi_offset 30, -72\n"
                                             "stp x0, x1, [sp, 16]\n"
                                             "stp x2, x3, [sp, 32]\n"
                                             "stp x4, x5, [sp, 48]\n"
                                             "stp x6, x7, [sp, 64]\n"
                                             "mov x0, x30\n"
                                             "add x1, sp, 16\n"
                                             "mov x2, x17\n"
                                             "blr x16\n"
                                             "mov x16, x0\n"
                                             "ldp x0, x1, [sp, 16]\n"
                                             "ldp x2, x3, [sp, 32]\n"
                                             "ldp x4, x5, [sp, 48]\n"
                                             "ldp x6, x7, [sp, 64]\n"
                                             "ldp x29, x30, [sp], 80\n"
                                             ".cfi_def_cfa_offset 0\n"
                                             ".cfi_restore 30\n"
                                             "br x16\n"
                                             ".cfi_endproc\n"));

#endif
