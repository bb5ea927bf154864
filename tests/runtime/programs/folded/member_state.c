/* What a member keeps in user space follows it to whichever thread runs it. */
#include "../folding.h"
#include <fenv.h>
#include <locale.h>
#include <math.h>

static __thread int own_number = -1;
static pthread_key_t key;
static pthread_t handles[MAX_TEAM];

static void note_identity(int member) {
    own_number = member;
    handles[member] = pthread_self();
    pthread_setspecific(key, &handles[member]);
    if (member % 2) uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

static void check_identity(int member) {
    for (int phase = 0; phase < 4; phase++) {
        CHECK(own_number == member && pthread_getspecific(key) == &handles[member]);
        CHECK((uselocale(NULL) != LC_GLOBAL_LOCALE) == member % 2);
        for (int other = 0; other < team_size(); other++)
            CHECK(!!pthread_equal(pthread_self(), handles[other]) == (other == member));
        barrier();
    }
}

static void thread_locals(void) {
    CHECK(pthread_key_create(&key, NULL) == 0);
    run_team(note_identity);
    repeat(check_identity);
}

/* A wait may leave its own error behind, on any runtime, but never another member's. */
static void keep_errno(int member) {
    for (int phase = 0; phase < 4; phase++) {
        errno = 1000 + member;
        barrier();
        CHECK(errno == 1000 + member || errno < 1000);
        CHECK(close(-1) == -1 && errno == EBADF);
    }
}

static void error_numbers(void) { repeat(keep_errno); }

/* Python and the JVM look for an overflow in this way. */
static void check_stack_bounds(int member) {
    for (int phase = 0; phase < 3; phase++) {
        pthread_attr_t attributes;
        void *bottom;
        size_t size;
        CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
        CHECK(pthread_attr_getstack(&attributes, &bottom, &size) == 0);
        pthread_attr_destroy(&attributes);
        size_t room = (char *)__builtin_frame_address(0) - (char *)bottom;
        CHECK(room < size && room > size / 2);
        barrier();
    }
}

static void stack_bounds(void) { repeat(check_stack_bounds); }

static void descend(int member, int depth) {
    volatile char frame[8192];
    for (int i = 0; i < LENGTH(frame); i += 64) frame[i] = member + depth;
    depth ? descend(member, depth - 1) : barrier();
    for (int i = 0; i < LENGTH(frame); i += 64) CHECK(frame[i] == (char)(member + depth));
}

static void wait_deep_in_the_stack(int member) { descend(member, 20 + member), descend(member, member); }

static void deep_stacks(void) { repeat(wait_deep_in_the_stack); }

/* More live values than either architecture has registers that a call preserves. */
static double mix(int member, bool waits) {
    double a = member, b = a + 1, c = a + 2, d = a + 3, e = a + 4, f = a + 5, g = a + 6, h = a + 7;
    unsigned long p = member, q = p + 1, r = p + 2, s = p + 3, t = p + 4, u = p + 5, v = p + 6, w = p + 7;
    for (int phase = 0; phase < 6; phase++) {
        if (waits) barrier();
        a += h, b -= a, c += b, d -= c, e += d, f -= e, g += f, h -= g;
        p += w, q ^= p, r += q, s ^= r, t += s, u ^= t, v += u, w ^= v;
    }
    return a + b + c + d + e + f + g + h + (p + q + r + s + t + u + v + w);
}

static void keep_registers(int member) { CHECK(mix(member, true) == mix(member, false)); }

static void registers(void) { repeat(keep_registers); }

static const int roundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
static volatile double three = 3, zero = 0, tiny = 0x1p-1022, huge = 0x1p1023;
static volatile long double long_three = 3, long_zero = 0;
static char quotients[MAX_TEAM][100];

static void flush_to_zero(void) {
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#else
    unsigned long control;
    __asm__ volatile("mrs %0, fpcr\n orr %0, %0, 1 << 24\n msr fpcr, %0" : "=r"(control));
#endif
}

static void divide(char *text) { sprintf(text, "%a %a %La %a", 1 / three, -1 / three, 1 / long_three, tiny / 4); }

static void set_mode(int member) {
    char later[100];
    fesetround(roundings[(member + 1) % LENGTH(roundings)]);
    if (member % 3 == 1) flush_to_zero();
    divide(quotients[member]);
    for (int phase = 0; phase < 3; phase++) {
        barrier();
        divide(later);
        CHECK(!strcmp(later, quotients[member]));
    }
}

static void note_quotients(int member) { divide(quotients[member]); }

/* Whether a mode outlasts its region differs between runtimes, so that is printed. */
static void floating_point_modes(void) {
    repeat(set_mode);
    repeat(note_quotients);
    for (int member = 0; member < omp_get_max_threads(); member++) puts(quotients[member]);
}

static void raise_flags(int member) {
    /* On x86-64 the last is raised in the x87 unit, which has flags of its own. */
    const int flags[] = {0, FE_OVERFLOW, FE_INVALID, FE_DIVBYZERO};
    for (int phase = 0; phase < 4; phase++) {
        int flag = flags[(member + phase) % LENGTH(flags)];
        feclearexcept(FE_ALL_EXCEPT);
        if (flag == FE_OVERFLOW) CHECK(huge * three > 0);
        if (flag == FE_INVALID) CHECK(isnan(zero / zero));
        if (flag == FE_DIVBYZERO) CHECK(1 / long_zero > 0);
        barrier();
        CHECK(fetestexcept(FE_OVERFLOW | FE_INVALID | FE_DIVBYZERO) == flag);
    }
}

static void floating_point_flags(void) { repeat(raise_flags); }

MAIN(CASE(thread_locals), CASE(error_numbers), CASE(stack_bounds), CASE(deep_stacks), CASE(registers),
     CASE(floating_point_modes), CASE(floating_point_flags))
