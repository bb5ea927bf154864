/* The affinity format's fields, in every spelling, as members of nested teams and of a league see them. */
#include "../check.h"

static void describe(void) {
    static const char *const formats[] = {NULL,
                                          "",
                                          "%n of %N at %L under %a",
                                          "%0.4n|%.4N|%4L|%%n|%0.3{ancestor_tnum}",
                                          "%t/%T %3{team_num}%{num_teams}",
                                          "%A|%.30A|%30{thread_affinity}|",
                                          "%{thread_num} %{num_threads} %{nesting_level}"};
    char text[2000], expected[40];
    for (int i = 0; i < LENGTH(formats); i++) {
        size_t length = omp_capture_affinity(text, sizeof text, formats[i]);
        CHECK(length == omp_capture_affinity(NULL, 0, formats[i]));
        puts(text);
    }
    omp_capture_affinity(text, sizeof text, "%P %n");
    sprintf(expected, "%d %d", getpid(), omp_get_thread_num());
    CHECK(strcmp(text, expected) == 0);
    CHECK(omp_capture_affinity(text, 3, "%0.5N") == 5 && strcmp(text, "00") == 0);
    omp_display_affinity(NULL);
}

static void describe_in_turn(int depth) {
#pragma omp parallel for ordered schedule(static, 1) num_threads(depth + 1)
    for (int turn = 0; turn <= depth; turn++) {
#pragma omp ordered
        {
            describe();
            if (depth > 1) describe_in_turn(depth - 1);
        }
    }
}

int main(void) {
    char format[40];
    omp_set_max_active_levels(2);
    omp_set_affinity_format("member %n, level %L");
    CHECK(omp_get_affinity_format(format, sizeof format) == strlen("member %n, level %L"));
    describe();
    describe_in_turn(2);
#pragma omp teams num_teams(2)
    describe_in_turn(1);
}
