int count_members(void) {
    int members = 0;
#pragma omp parallel reduction(+ : members)
    members++;
    return members;
}
