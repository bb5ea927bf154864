// Finds the auxiliary vector after main's variables, and clears the kernel's strings up to the last of those.
#include <elf.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>

int main(int count, char **words, char **entries) {
#ifdef _OPENMP
    if (omp_get_max_threads() < count) return 1;
#endif
    while (*entries) entries++;
    memset(words[0], 0, strchr(entries[-1], '\0') - words[0]);
    for (const Elf64_auxv_t *each = (void *)(entries + 1); each->a_type; each++)
        if (each->a_type == AT_PAGESZ) printf("%lu\n", each->a_un.a_val);
}
