// The code that moves AMX's tiles with a context, built to move the x87 registers instead, which every processor has.
#include "fold/context.h"

#include <stdio.h>

static _Alignas(64) char room[64 * 1024];

static int x87_depth(void) {
    unsigned short status;
    __asm__ volatile("fnstsw %0" : "=a"(status));
    return -(status >> 11) & 7;
}

int main(void) {
    if (!contexts_can_move()) return 2;
    struct thread_registers saved = {.tiles = room};
    int value = 42, restored;
    __asm__ volatile("fildl %0" : : "m"(value));
    save_thread_registers(&saved);
    int left_behind = x87_depth();
    restore_thread_registers(&saved, saved.fp);
    __asm__ volatile("fistpl %0" : "=m"(restored));
    printf("%d %d\n", left_behind, restored);
}
