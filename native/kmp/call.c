#include "kmp/call.h"

#if defined(__x86_64__)

// Four of the words go in registers, and the rest on a stack that stays aligned to 16 bytes.
__asm__(".pushsection .text\n"
        ".globl call_with_words\n"
        ".hidden call_with_words\n"
        ".type call_with_words, @function\n"
        "call_with_words:\n"
        "    .cfi_startproc\n"
        "    push %rbp\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register %rbp\n"
        "    mov %rdi, %r11\n"
        "    mov %rcx, %r10\n"
        "    mov %rsi, %rdi\n"
        "    mov %rdx, %rsi\n"
        "    cmp $4, %r8\n"
        "    jbe 2f\n"
        "    test $1, %r8b\n"
        "    jz 1f\n"
        "    push %rax\n"
        "1:  pushq -8(%r10,%r8,8)\n"
        "    dec %r8\n"
        "    cmp $4, %r8\n"
        "    ja 1b\n"
        "2:  mov (%r10), %rdx\n"
        "    mov 8(%r10), %rcx\n"
        "    mov 16(%r10), %r8\n"
        "    mov 24(%r10), %r9\n"
        "    xor %eax, %eax\n"
        "    call *%r11\n"
        "    leave\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size call_with_words, . - call_with_words\n"
        ".popsection\n");

#else

void call_with_words(void *function, const void *first, const void *second, void *const *words, size_t count) {
    (void)function, (void)first, (void)second, (void)words, (void)count;
    fatal("LLVM's OpenMP interface is served only on x86-64");
}

#endif
