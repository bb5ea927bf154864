// scripted_rescues PHASES...: one site is rescued after so many folded phases each. A line for each rescue gives the
// site's patience, and the milliseconds for which it then stays unfolded.
#include "fold/sites.h"
#include "made_up_kernel.h"

#include <stdio.h>
#include <stdlib.h>

void *allocate_unaligned(size_t size) { return calloc(1, size); }

int main(int count, char **arguments) {
    struct site site = {0};
    for (int i = 1; i < count; i++) {
        site_note_rescue(&site, 0, atoi(arguments[i]));
        printf("%d %d\n", site.patience, (int)(site.unfolded_until_ns / 1000000));
    }
}
