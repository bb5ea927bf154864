// The native half of Team.java. It uses neither of JNI's arguments, so it needs no JDK header.
int Java_Team_size(void) {
    int members = 0;
#pragma omp parallel reduction(+ : members)
    members++;
    return members;
}
