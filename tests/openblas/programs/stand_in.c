// A library with OpenBLAS's names, whose one routine holds the loop that LOOP names. run_stand_in() has another thread
// end the loop once it has run for a while, and prints what the routine returns.
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define NOPS __asm__ volatile("nop;nop;nop;nop;nop;nop;nop;nop")

volatile long flag, laps;

#if defined(HAS_POOL)
// The second round of a wide product, whose second job still names a worker's buffer.
static struct job {
    void *routine, *unused[2], *arguments, *rows, *columns, *buffer_a, *buffer_b;
    struct job *next;
} jobs[] = {{.columns = jobs, .buffer_a = jobs, .buffer_b = jobs, .next = jobs + 1},
            {.rows = jobs, .columns = jobs, .buffer_b = jobs}};

__attribute__((noipa)) long exec_blas(long count, struct job *first) {
    return printf("%sstale buffer\n", first[count - 1].buffer_b ? "" : "no ") < 0;
}

void blas_thread_shutdown_(void) { laps = 0; }

__attribute__((constructor)) static void run_a_round(void) { exec_blas(2, jobs); }
#else
void exec_blas(void) {}
#endif

__attribute__((noinline)) void report_lap(void) { laps++; }

static inline long waits(void) {
    while (!flag) NOPS;
    return 1;
}

static inline long waits_bare(void) {
    while (!flag) continue;
    return 1;
}

static inline long counts(void) {
    long count = 1;
    for (; !flag; count++) NOPS;
    return count > 0;
}

static inline long stores(void) {
    for (; !flag; laps = 1) NOPS;
    return 1;
}

static inline long calls(void) {
    for (; !flag; report_lap()) NOPS;
    return 1;
}

static inline long walks_a_list(void) {
    static void *end, *start = &end;
    for (void *volatile *node = &start; node; node = *node) NOPS;
    return 1;
}

#if defined(__x86_64__)
// The bytes of a wait, inside another instruction.
static inline long looks_alike(void) {
    __asm__ volatile("movabs $0xfa7400388348, %%rax\n movabs $0x9090909090909090, %%rax" ::: "rax");
    return 1;
}

// A wait, beside a branch into the middle of an instruction.
static inline long overlaps(void) {
    __asm__ volatile("test %%rsp, %%rsp\n jz 1f + 1\n 1: mov $0, %%eax" ::: "rax", "cc");
    return waits();
}

// Fills the scratch registers and the red zone, waits, and returns 1 if they are all as they were.
__attribute__((naked, noinline)) static long keeps_state(volatile long *address) {
    __asm__(".irp r, rax, rcx, rdx, rsi, r8, r9, r10, r11\n mov $77, %\\r\n .endr\n"
            ".irp n, 0, 1, 2, 3, 7, 8, 15\n vmovq %rax, %xmm\\n\n vpbroadcastq %xmm\\n, %ymm\\n\n .endr\n"
            ".irp at, 8, 16, 24, 64, 128\n mov %rax, -\\at(%rsp)\n .endr\n"
            "1: cmpq $0, (%rdi)\n je 1b\n"
            ".irp r, rcx, rdx, rsi, r8, r9, r10, r11\n add %\\r, %rax\n .endr\n"
            ".irp n, 0, 1, 2, 3, 7, 8, 15\n vmovq %xmm\\n, %rcx\n add %rcx, %rax\n"
            "vextracti128 $1, %ymm\\n, %xmm\\n\n vmovq %xmm\\n, %rcx\n add %rcx, %rax\n .endr\n"
            ".irp at, 8, 16, 24, 64, 128\n add -\\at(%rsp), %rax\n .endr\n"
            "cmp $77 * (8 + 14 + 5), %rax\n sete %al\n movzbl %al, %eax\n ret");
}
#else
long keeps_state(volatile long *address) __attribute__((visibility("hidden")));
#define SCRATCH "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18"
#define VECTORS "0, 1, 2, 7, 16, 24, 31"
__asm__(".text\n .type keeps_state, %function\n keeps_state: .cfi_startproc\n"
        ".irp n, " SCRATCH "\n mov x\\n, 77\n .endr\n"
        ".irp n, " VECTORS "\n dup v\\n\\().2d, x1\n .endr\n"
        "cmp x1, 78\n"
        "1: ldar x1, [x0]\n cbz x1, 1b\n"
        "mov x1, 77\n cset x0, lt\n"
        ".irp n, " SCRATCH "\n add x0, x0, x\\n\n .endr\n"
        ".irp n, " VECTORS "\n mov x1, v\\n\\().d[1]\n add x0, x0, x1\n .endr\n"
        "cmp x0, 1 + 77 * (18 + 7)\n cset x0, eq\n ret\n .cfi_endproc");
#endif

static inline long keeps_registers(void) { return keeps_state(&flag); }

__attribute__((noinline)) long dgemm_thread_nn(void) { return LOOP(); }

static clockid_t callers_clock;
static volatile long began_us, has_returned;

static long callers_us(void) {
    struct timespec now;
    clock_gettime(callers_clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// By the caller's CPU clock, since on a busy machine it may be slow to reach the loop.
static void *end_the_loop(void *unused) {
    do usleep(30 * 1000);
    while (!has_returned && (!began_us || callers_us() - began_us < 1000));
    flag = 1;
    return NULL;
}

void run_stand_in(void) {
    pthread_t thread;
    pthread_getcpuclockid(pthread_self(), &callers_clock);
    pthread_create(&thread, NULL, end_the_loop, NULL);
    began_us = callers_us() + 1;
    printf("%ld\n", dgemm_thread_nn());
    has_returned = 1;
    pthread_join(thread, NULL);
}
