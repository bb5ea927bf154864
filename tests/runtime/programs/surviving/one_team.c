/* Runs teams of the size that the argument names, or else of three. */
#include "../check.h"

int main(int argc, char **argv) {
    int size = argc > 1 ? atoi(argv[1]) : 3;
    for (int round = 0; round < 20; round++) check_team_of(size);
    printf("team of %d\n", size);
}
