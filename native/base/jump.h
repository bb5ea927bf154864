// Functions that hand their call on with the arguments and the return address as they came, which C cannot do.
// None of the arguments is a floating-point number.
#pragma once

#include "base/system.h"

// Returns the function to jump to. `arguments` are those that came in registers.
#define CHOOSER(name)                                                                                                  \
    __attribute__((used, visibility("hidden"))) void *name(const void *, const uintptr_t *, void *);                   \
    void *name(MAYBE_UNUSED const void *return_address, MAYBE_UNUSED const uintptr_t *arguments,                       \
               MAYBE_UNUSED void *token)
#define MAYBE_UNUSED __attribute__((unused))

// Assembly for a whole function of at most JUMP_BYTES. `token` is an address, for the chooser to tell its callers
// apart.
#define JUMP_BYTES 32
#if defined(__x86_64__)
#define JUMP_AS_CHOSEN(chooser, token)                                                                                 \
    "endbr64\n leaq " chooser "(%rip), %r10\n leaq " token "(%rip), %r11\n jmp jump_as_chosen\n"
#else
#define JUMP_AS_CHOSEN(chooser, token)                                                                                 \
    "hint 34\n adrp x16, " chooser "\n add x16, x16, :lo12:" chooser "\n adrp x17, " token "\n"                        \
    "add x17, x17, :lo12:" token "\n b jump_as_chosen\n"
#endif

#define IN_ASSEMBLY(name, code)                                                                                        \
    ".pushsection .text\n .p2align 5\n .globl " name "\n .type " name ", %function\n" name ":\n" code ".size " name    \
    ", .-" name "\n .popsection\n"
#define HIDDEN_IN_ASSEMBLY(name, code) IN_ASSEMBLY(name, code) ".hidden " name "\n"

#define DEFINE_BY_CHOICE(name, chooser) __asm__(IN_ASSEMBLY(name, JUMP_AS_CHOSEN(chooser, chooser)))
