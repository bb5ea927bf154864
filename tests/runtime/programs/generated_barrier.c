// generated_barrier GROUP [changed]: members meet, GROUP at a time, in a copy of the barrier that oneDNN generates.
// Prints whether that copy was left alone, and a sum that is right only if the barrier holds.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MEMBERS = 4, PAGE = 4096 };

extern const char model[], model_end[], model_pause[];
__asm__(".pushsection .rodata\n"
        "model: cmp $1, %rsi; jbe 3f\n"
        "push %rax; mov 64(%rdi), %rax; push %rax\n"
        "mov $1, %eax; lock xadd %rax, (%rdi); add $1, %rax; cmp %rsi, %rax; pop %rax; jne model_pause\n"
        "movq $0, (%rdi); not %rax; mov %rax, 64(%rdi); jmp 2f\n"
        "model_pause: pause; cmp 64(%rdi), %rax; je model_pause\n"
        "2: pop %rax\n"
        "3: ret\n"
        "model_end: .popsection");

int main(int count, char **arguments) {
    int group = atoi(arguments[1]), regions = count > 2 ? 3 : 300;
    char *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), written[PAGE];
    memcpy(code, model, model_end - model);
    if (count > 2) code[model_pause - model] = (char)0x90; // a nop in place of the pause
    memcpy(written, code, PAGE);
    if (mprotect(code, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC)) return 2;

    static long meetings[MEMBERS][16], values[MEMBERS];
    long sum = 0;
    for (int region = 1; region <= regions; region++) {
#pragma omp parallel num_threads(MEMBERS) reduction(+ : sum)
        {
            int id = omp_get_thread_num(), first = id / group * group;
            values[id] = region;
            ((void (*)(void *, size_t))code)(meetings[first], group);
            sum += values[first + (id + 1) % group] == region;
        }
    }
    printf("%s %s\n", memcmp(written, code, PAGE) ? "replaced" : "kept", sum == MEMBERS * regions ? "right" : "wrong");
}
