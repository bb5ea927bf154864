// `founding layers|copies`: the shapes of two reported programs. It runs for a moment, and prints its team's size.
//   layers  A small network's layers, on the default team, with serial work between them.
//   copies  Copies of 32,768 floats that are shared out, as PyTorch's are, with serial work between them.
#include <omp.h>
#include <stdio.h>
#include <string.h>

enum { FLOATS = 32768, INPUTS = 784, OUTPUTS = 480 };
static const double SECONDS = 0.6;
// Not static, or the compiler would drop the work.
float source[FLOATS], target[FLOATS];
int weights[OUTPUTS][INPUTS], inputs[INPUTS], outputs[OUTPUTS];

static void copy(void) {
#pragma omp parallel
    {
        int member = omp_get_thread_num(), team = omp_get_num_threads();
        int first = FLOATS * member / team, end = FLOATS * (member + 1) / team;
        memcpy(target + first, source + first, (end - first) * sizeof *source);
    }
}

static void layer(void) {
#pragma omp parallel for
    for (int output = 0; output < OUTPUTS; output++)
        for (int input = 0; input < INPUTS; input++) outputs[output] += weights[output][input] * inputs[input];
}

int main(int count, char **arguments) {
    if (count != 2) return 2;
    void (*operation)(void) = strcmp(arguments[1], "copies") ? layer : copy;
    for (double end = omp_get_wtime() + SECONDS; omp_get_wtime() < end;) {
        operation();
        for (int i = 0; i < 100000; i++) __asm__ volatile("");
    }
#pragma omp parallel
#pragma omp master
    printf("%d\n", omp_get_num_threads());
}
