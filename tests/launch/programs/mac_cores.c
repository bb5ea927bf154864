// Preloaded, this answers as macOS does on a machine with 4 performance cores.
#include <stdint.h>
#include <string.h>

int sysctlbyname(const char *name, int32_t *value, size_t *size, void *new_value, size_t new_size) {
    if (strcmp(name, "hw.perflevel0.physicalcpu") || *size != sizeof *value || new_value || new_size) return -1;
    *value = 4;
    return 0;
}
