// raw_exec WORD COMMAND...: starts the command as Go would, in the variables that it was itself started with.
int main(int count, char **arguments, char **variables) {
#if defined(__x86_64__)
    __asm__ volatile("syscall" : : "a"(59), "D"(arguments[2]), "S"(arguments + 2), "d"(variables) : "memory");
#else
    register char *path __asm__("x0") = arguments[2];
    register char **list __asm__("x1") = arguments + 2, **entries __asm__("x2") = variables;
    __asm__ volatile("mov x8, 221\n svc 0" : : "r"(path), "r"(list), "r"(entries) : "x8", "memory");
#endif
    return 1;
}
