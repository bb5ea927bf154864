#include "spin/gate.h"

#include <cpuid.h>

// SSE, AVX, AVX-512 and the extra general registers: all that compiled code may expect a loop to leave alone.
enum { SAVED_COMPONENTS = 0x800e6, LEGACY_AREA = 512, HEADER = 64 };

uint64_t gate_components, gate_area_size; // no components: the processor has only fxsave

extern const char spin_gate[] __attribute__((visibility("hidden")));

// The stub has stepped over the red zone, and pushed the loop's address and the turn. Debuggers take that address for
// the return address, so a backtrace goes on into the library. A timed loop gets the answer in the carry flag.
// clang-format off
__asm__(
    ".pushsection .text\n"
    ".p2align 4\n"
    ".type spin_gate, @function\n"
    "spin_gate:\n"
    ".cfi_startproc\n"
    ".cfi_def_cfa %rsp, 152\n"
    ".cfi_offset %rip, -136\n"
    "    endbr64\n"
    "    pushfq\n"
    ".cfi_adjust_cfa_offset 8\n"
    ".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx\n"
    "    push %\\r\n"
    ".cfi_adjust_cfa_offset 8\n"
    ".endr\n"
    ".cfi_rel_offset %rbx, 0\n"
    "    mov %rsp, %rbx\n"
    ".cfi_def_cfa_register %rbx\n"
    "    and $-16, %rsp\n"
    "    mov turn_key(%rip), %edi\n"
    "    call *pthread_getspecific@GOTPCREL(%rip)\n"
    "    mov 96(%rbx), %edi\n"
    "    test %rax, %rax\n"
    "    jz 3f\n"
    "    or %edi, 4(%rax)\n"
    "    subl $1, (%rax)\n"
    "    js 3f\n"
    "    xor %eax, %eax\n"
    "    test $" NUMBER_IN_ASSEMBLY(TURN_SEARCH) ", %dil\n"
    "    jnz 1f\n"
    "    pause\n"
    "1:  testb $" NUMBER_IN_ASSEMBLY(TURN_TIMED) ", 96(%rbx)\n"
    "    jz 2f\n"
    "    andq $-2, 80(%rbx)\n"
    "    or %rax, 80(%rbx)\n"
    ".cfi_remember_state\n"
    "2:  mov %rbx, %rsp\n"
    ".cfi_def_cfa_register %rsp\n"
    ".irp r, rbx, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n"
    "    pop %\\r\n"
    ".cfi_adjust_cfa_offset -8\n"
    ".cfi_restore %rbx\n"
    ".endr\n"
    "    popfq\n"
    ".cfi_adjust_cfa_offset -8\n"
    "    ret $144\n"
    ".cfi_restore_state\n"
    "3:  lea take_full_turn(%rip), %rsi\n"
    "    call call_keeping_vectors\n"
    "    movzbl %al, %eax\n"
    "    jmp 1b\n"
    ".cfi_endproc\n"
    ".size spin_gate, . - spin_gate\n"

    ".p2align 4\n"
    ".globl call_keeping_vectors\n"
    ".hidden call_keeping_vectors\n"
    ".type call_keeping_vectors, @function\n"
    "call_keeping_vectors:\n"
    ".cfi_startproc\n"
    "    push %rbp\n"
    ".cfi_adjust_cfa_offset 8\n"
    ".cfi_rel_offset %rbp, 0\n"
    "    mov %rsp, %rbp\n"
    ".cfi_def_cfa_register %rbp\n"
    "    sub gate_area_size(%rip), %rsp\n"
    "    and $-64, %rsp\n"
    "    mov gate_components(%rip), %eax\n"
    "    xor %edx, %edx\n"
    "    test %eax, %eax\n"
    "    jz 4f\n"
    ".irp offset, 512, 520, 528, 536, 544, 552, 560, 568\n"
    "    mov %rdx, \\offset(%rsp)\n"
    ".endr\n"
    "    xsave (%rsp)\n"
    "    call *%rsi\n"
    "    mov %eax, %ecx\n"
    "    mov gate_components(%rip), %eax\n"
    "    xor %edx, %edx\n"
    "    xrstor (%rsp)\n"
    "    jmp 5f\n"
    "4:  fxsave (%rsp)\n"
    "    call *%rsi\n"
    "    mov %eax, %ecx\n"
    "    fxrstor (%rsp)\n"
    "5:  mov %ecx, %eax\n"
    "    leave\n"
    ".cfi_def_cfa %rsp, 8\n"
    ".cfi_restore %rbp\n"
    "    ret\n"
    ".cfi_endproc\n"
    ".size call_keeping_vectors, . - call_keeping_vectors\n"
    ".popsection\n");
// clang-format on

uintptr_t open_gate(void) {
    prepare_turn_states();
    if (__atomic_load_n(&gate_area_size, __ATOMIC_ACQUIRE)) return (uintptr_t)spin_gate;
    unsigned size, offset, features, unused, components = 0, end = LEGACY_AREA + HEADER;
    __cpuid(1, unused, unused, features, unused);
    if (features & bit_OSXSAVE) __asm__("xgetbv" : "=a"(components), "=d"(unused) : "c"(0));
    components &= SAVED_COMPONENTS;
    for (unsigned component = 2; components >> component; component++) {
        if (!(components >> component & 1)) continue;
        __cpuid_count(13, component, size, offset, unused, unused);
        if (offset + size > end) end = offset + size;
    }
    gate_components = components;
    __atomic_store_n(&gate_area_size, end, __ATOMIC_RELEASE);
    return (uintptr_t)spin_gate;
}

extern const char entry_gate[] __attribute__((visibility("hidden")));

// Adds the detour, from %r11, as a seventh argument.
// clang-format off
__asm__(
    ".pushsection .text\n"
    ".p2align 4\n"
    ".type entry_gate, @function\n"
    "entry_gate:\n"
    ".cfi_startproc\n"
    "    endbr64\n"
    "    push %r11\n"
    ".cfi_adjust_cfa_offset 8\n"
    "    call on_entry\n"
    "    pop %r11\n"
    ".cfi_adjust_cfa_offset -8\n"
    "    ret\n"
    ".cfi_endproc\n"
    ".size entry_gate, . - entry_gate\n"
    ".popsection\n");
// clang-format on

uintptr_t open_entry_gate(void) { return (uintptr_t)entry_gate; }
