// Prints its variables, but for unspin's own, and then whether it has a library of unspin's.
#include <stdio.h>
#include <string.h>

int main(int count, char **words, char **entries) {
    for (; *entries; entries++)
        if (strncmp(*entries, "UNSPIN_", 7) && strncmp(*entries, "_=", 2)) puts(*entries);
    // Some runtimes find the auxiliary vector after the kernel's array, and its first type is never 0.
    for (entries = words + count + 1; *entries;) entries++;
    if (!entries[1]) puts("no auxiliary vector");
    char line[4096];
    int is_loaded = 0;
    for (FILE *maps = fopen("/proc/self/maps", "r"); maps && fgets(line, sizeof line, maps);)
        is_loaded |= strstr(line, "/libunspin") != NULL;
    puts(is_loaded ? "loaded" : "stock");
}
