// generated_barrier GROUP [changed]: members meet, GROUP at a time, in a copy of the barrier that oneDNN generates.
// Prints whether that copy was left alone, and a sum that is right only if the barrier holds.
// With EXPECT_GUESTS set, it goes on until the caller has carried its whole team through many meetings.
#include "folding.h"
#include <sys/mman.h>

enum { MEMBERS = 4, PAGE = 4096, MANY_MEETINGS = 100 };

extern const char model[], model_end[], model_pause[];
#define BARRIER(meeting, count, spare, low, pause)                                                                     \
    "cmp $1, " count "; jbe 3f\n"                                                                                      \
    "push " spare "; mov 64(" meeting "), " spare "; push " spare "\n"                                                 \
    "mov $1, " low "; lock xadd " spare ", (" meeting "); add $1, " spare "; cmp " count ", " spare "\n"               \
    "pop " spare "; jne 1f\n"                                                                                          \
    "movq $0, (" meeting "); not " spare "; mov " spare ", 64(" meeting "); jmp 2f\n" pause "1: pause\n"               \
    "cmp 64(" meeting "), " spare "; je 1b\n"                                                                          \
    "2: pop " spare "\n 3:\n"
#if defined(INLINED)
// A kernel that meets three times, and traps unless its registers are as they were.
#define KEPT "rcx, rdx, r8, r10, r11"
__asm__(".pushsection .rodata\n model: push %rbx; push %r12; push %r13\n"
        "mov %rdi, %r12; mov %rdi, %r13; mov %rsi, %rax; mov %rsi, %r9; mov %rsp, %rbx; movq %rsp, %xmm5\n"
        ".irp r, " KEPT "\n mov %rsp, %\\r\n .endr\n" BARRIER("%r12", "%rax", "%rbx", "%ebx", "model_pause: ")
            BARRIER("%r13", "%r9", "%rax", "%eax", "")
                BARRIER("%rdi", "%rsi", "%rax", "%eax",
                        "") "cmp %rax, %rsi; jne 4f; movq %xmm5, %rax\n .irp r, rax, rbx, " KEPT
                            "\n cmp %rsp, %\\r; jne 4f\n .endr\n"
                            "pop %r13; pop %r12; pop %rbx; ret\n 4: ud2\n model_end: .popsection");
#else
__asm__(".pushsection .rodata\n model: " BARRIER("%rdi", "%rsi", "%rax", "%eax",
                                                 "model_pause: ") "ret\n"
                                                                  "model_end: .popsection");
#endif

int main(int count, char **arguments) {
    int group = atoi(arguments[1]), regions = count > 2 ? 3 : 300;
    char *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), written[PAGE];
    memcpy(code, model, model_end - model);
    if (count > 2) code[model_pause - model] = (char)0x90; // a nop in place of the pause
    memcpy(written, code, PAGE);
    if (mprotect(code, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC)) return 2;

    static long meetings[MEMBERS][16], values[MEMBERS];
    long sum = 0;
    int region = 0, meetings_to_carry = expects_guests() ? MANY_MEETINGS : 0;
    for (double start = omp_get_wtime(); region < regions || meetings_to_carry > 0;) {
        int guests = 0;
        region++;
#pragma omp parallel num_threads(MEMBERS) reduction(+ : sum, guests)
        {
            int id = omp_get_thread_num(), first = id / group * group;
            values[id] = region;
            ((void (*)(void *, size_t))code)(meetings[first], group);
            sum += values[first + (id + 1) % group] == region;
            guests += is_guest();
        }
        meetings_to_carry -= guests == MEMBERS - 1;
        CHECK(meetings_to_carry <= 0 || omp_get_wtime() - start < PATIENCE_SECONDS);
    }
    printf("%s %s\n", memcmp(written, code, PAGE) ? "replaced" : "kept",
           sum == (long)MEMBERS * region ? "right" : "wrong");
}
