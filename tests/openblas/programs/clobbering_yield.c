// A preload whose sched_yield overwrites every vector register, as the calling convention allows it to.
int sched_yield(void) {
#if defined(__x86_64__)
    __asm__ volatile("vzeroall");
#else
    __asm__ volatile(".irp n, 0, 1, 2, 7, 16, 24, 31\n movi v\\n\\().2d, 0\n .endr");
#endif
    return 0;
}
