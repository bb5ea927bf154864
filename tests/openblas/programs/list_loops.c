// list_loops LIBRARY: prints each proved loop as its flags and the addresses of its instructions, or the refusal.
#include "spin/routines.h"

#include <stdio.h>

const unsigned detoured_roles = 0;

int main(int count, char **arguments) {
    struct waits waits;
    if (!find_waits(&waits, arguments[1], NULL)) printf("refused: %s\n", waits.refusal);
    for (size_t i = 0; !waits.refusal[0] && i < waits.count; i++) {
        printf("%x", waits.loops[i].turn);
        for (size_t step = 0; step < waits.loops[i].step_count; step++)
            printf(" %lx", waits.loops[i].address + waits.loops[i].steps[step]);
        printf("\n");
    }
    release_waits(&waits);
}
