// Prints the size of a default team.
#include <stdio.h>

int main(void) {
    int members = 0;
#pragma omp parallel reduction(+ : members)
    members++;
    printf("%d\n", members);
}
