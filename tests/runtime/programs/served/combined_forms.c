/* Entry points that start a region and its loop or sections at once, and the start/end pairs of gcc before 4.9. */
#include "../chunks.h"

typedef void body(void *);
typedef bool next_chunk(long *, long *);

#define WITH_CHUNK(X) X(static) X(dynamic) X(guided) X(nonmonotonic_dynamic) X(nonmonotonic_guided)
#define FROM_SETTING(X) X(runtime) X(nonmonotonic_runtime) X(maybe_nonmonotonic_runtime)
#define OLD_WITH_CHUNK(X) X(static) X(dynamic) X(guided)

#define DECLARE(name, ...)                                                                                             \
    void GOMP_parallel_loop_##name(body *, void *, unsigned, long, long, long, ##__VA_ARGS__, unsigned);               \
    void GOMP_parallel_loop_##name##_start(body *, void *, unsigned, long, long, long, ##__VA_ARGS__);                 \
    next_chunk GOMP_loop_##name##_next;
#define DECLARE_WITH_CHUNK(name) DECLARE(name, long)
WITH_CHUNK(DECLARE_WITH_CHUNK)
FROM_SETTING(DECLARE)
void GOMP_parallel_start(body *, void *, unsigned), GOMP_parallel_end(void), GOMP_loop_end_nowait(void);
void GOMP_parallel_sections(body *, void *, unsigned, unsigned, unsigned);
void GOMP_parallel_sections_start(body *, void *, unsigned, unsigned), GOMP_sections_end_nowait(void);
unsigned GOMP_sections_next(void);

static void loop_body(void *next) {
    for (long from, to; ((next_chunk *)next)(&from, &to);) record_chunk(from, to);
    GOMP_loop_end_nowait();
}

static void sections_body(void *unused) {
    for (unsigned section; (section = GOMP_sections_next());) record_chunk(section, omp_get_num_threads());
    GOMP_sections_end_nowait();
}

static void member_body(void *unused) {
#pragma omp barrier
    record_chunk(omp_get_thread_num(), omp_get_num_threads() + 100 * omp_get_level());
}

/* In the old forms the caller runs its own member between the two calls. */
static void finish_old_form(body *function, void *data) {
    function(data);
    GOMP_parallel_end();
    CHECK(omp_get_thread_num() == 0);
}

static void nesting_body(void *unused) {
    if (omp_get_thread_num() > 0) return;
    GOMP_parallel_start(member_body, NULL, 3);
    finish_old_form(member_body, NULL);
}

static void report(const char *name, bool with_members) {
    printf("%s:", name);
    print_chunks(with_members);
}

#define TRY_WITH_CHUNK(name)                                                                                           \
    GOMP_parallel_loop_##name(loop_body, GOMP_loop_##name##_next, size, 3, 90, 2, 4, 0);                               \
    report(#name, !strcmp(#name, "static"));
#define TRY_OLD_WITH_CHUNK(name)                                                                                       \
    GOMP_parallel_loop_##name##_start(loop_body, GOMP_loop_##name##_next, size, 90, 3, -2, 4);                         \
    finish_old_form(loop_body, GOMP_loop_##name##_next);                                                               \
    report("old " #name, !strcmp(#name, "static"));
#define TRY_FROM_SETTING(name)                                                                                         \
    GOMP_parallel_loop_##name(loop_body, GOMP_loop_##name##_next, size, 3, 90, 2, 0);                                  \
    report(#name, fixed);

static void try_team_of(unsigned size) {
    WITH_CHUNK(TRY_WITH_CHUNK)
    OLD_WITH_CHUNK(TRY_OLD_WITH_CHUNK)
    for (int i = 0; i < LENGTH(runtime_schedules); i++) {
        bool fixed = is_static(runtime_schedules[i].kind);
        omp_set_schedule(runtime_schedules[i].kind, runtime_schedules[i].chunk);
        FROM_SETTING(TRY_FROM_SETTING)
        GOMP_parallel_loop_runtime_start(loop_body, GOMP_loop_runtime_next, size, 3, 90, 2);
        finish_old_form(loop_body, GOMP_loop_runtime_next);
        report("old runtime", fixed);
    }
    GOMP_parallel_sections(sections_body, NULL, size, 5, 0);
    report("sections", false);
    GOMP_parallel_sections_start(sections_body, NULL, size, 5);
    finish_old_form(sections_body, NULL);
    report("old sections", false);
    GOMP_parallel_start(member_body, NULL, size);
    finish_old_form(member_body, NULL);
    report("old region", true);
    GOMP_parallel_start(nesting_body, NULL, size);
    finish_old_form(nesting_body, NULL);
    report("old nested region", true);
}

int main(void) {
    try_team_of(0);
    try_team_of(1);
    omp_set_max_active_levels(2);
    try_team_of(4);
}
