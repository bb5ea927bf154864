// Prints whether a wait leaves the process with a segment, before counting has started and after.
#include "base/stats.h"

#include <stdio.h>
#include <string.h>

static int has_segment_after_wait(void) {
    static char maps[1 << 16];
    count_spin_ns(1);
    read_text_file("/proc/self/maps", maps, sizeof maps);
    return strstr(maps, "/SYSV") != NULL;
}

int main(void) {
    int before = has_segment_after_wait();
    stats_attach();
    printf("%d %d\n", before, has_segment_after_wait());
}
