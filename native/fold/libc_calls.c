#include "fold/libc_calls.h"
#include "base/jump.h"
#include "fold/hindrances.h"
#include "fold/loan.h"
#include "loader/objects.h"

#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define MOST_STUBS 192
#define LANDLOCK_RESTRICT_SELF 446 // newer than the oldest headers that we build with
#define TEXT(number) #number
#define TEXT_OF(number) TEXT(number)

enum effect { NONE, COMES_HOME, STAYS_HOME, ENDS_FOLDING };
typedef enum effect judge(const uintptr_t *arguments);

static enum effect comes_home(MAYBE_UNUSED const uintptr_t *arguments) { return COMES_HOME; }

static enum effect ends_folding(MAYBE_UNUSED const uintptr_t *arguments) { return ENDS_FOLDING; }

// A member that reads its CPU time will compare the next reading with this one.
static enum effect by_clock(const uintptr_t *arguments) {
    return (clockid_t)arguments[0] == CLOCK_THREAD_CPUTIME_ID ? STAYS_HOME : NONE;
}

static enum effect by_subject(const uintptr_t *arguments) {
    return (int)arguments[0] == RUSAGE_THREAD ? STAYS_HOME : NONE;
}

static enum effect by_option(const uintptr_t *arguments) {
    return (int)arguments[0] == PR_SET_SECCOMP ? ENDS_FOLDING : COMES_HOME;
}

static enum effect by_number(const uintptr_t *arguments) {
    switch ((long)arguments[0]) {
    case SYS_futex:
        return (arguments[2] & FUTEX_CMD_MASK & 0xff) == FUTEX_WAKE ? NONE : COMES_HOME;
    case SYS_prctl:
        return by_option(arguments + 1);
    case SYS_tkill:
    case SYS_tgkill:
    case SYS_rt_tgsigqueueinfo:
    case SYS_timer_create:
    case SYS_perf_event_open:
    case SYS_rseq:
    case SYS_seccomp:
    case SYS_unshare:
    case SYS_setns:
    case SYS_capset:
    case SYS_setuid:
    case SYS_setgid:
    case SYS_setfsuid:
    case SYS_setfsgid:
    case SYS_setgroups:
    case LANDLOCK_RESTRICT_SELF:
    case SYS_setresuid:
    case SYS_setresgid:
    case SYS_setreuid:
    case SYS_setregid:
    case SYS_set_mempolicy:
    case SYS_pkey_alloc:
        return ENDS_FOLDING;
    default:
        return COMES_HOME;
    }
}

// Each list is of names that end with a null, and ends with an empty one.
static const struct {
    judge *judge;
    const char *names;
} watched[] = {
    // They read or change the thread.
    {comes_home,
     "gettid\0sched_getaffinity\0sched_setaffinity\0pthread_setaffinity_np\0nice\0getpriority\0"
     "setpriority\0sched_getscheduler\0sched_setscheduler\0sched_setparam\0pthread_setschedparam\0"
     "pthread_getname_np\0pthread_setname_np\0arch_prctl\0sigprocmask\0pthread_sigmask\0sigaltstack\0"
     "sigpending\0signalfd\0raise\0__sigsetjmp\0getcontext\0swapcontext\0sigblock\0sigsetmask\0sighold\0sigrelse\0"},
    // They end it, or start something that inherits from it. The hand-over's own stand in for most that start programs.
    {comes_home, "pthread_create\0thrd_create\0pthread_exit\0thrd_exit\0exit\0quick_exit\0fork\0_Fork\0vfork\0clone\0"
                 "posix_spawn\0posix_spawnp\0pidfd_spawn\0pidfd_spawnp\0system\0popen\0execv\0execve\0execvp\0"},
    // They wait, and a signal or a teammate may have to end that. Locks and conditions, as the GIL's, are soon free.
    {comes_home, "pause\0sigsuspend\0sigwait\0sigwaitinfo\0sigtimedwait\0sleep\0usleep\0nanosleep\0clock_nanosleep\0"
                 "read\0__read_chk\0recv\0recvfrom\0recvmsg\0accept\0accept4\0poll\0ppoll\0select\0pselect\0"
                 "epoll_wait\0epoll_pwait\0waitpid\0sem_wait\0sem_timedwait\0sem_clockwait\0"
                 "pthread_barrier_wait\0"},
    // They signal single threads, which answer late while they rest, or give a thread rights of its own.
    {ends_folding, "pthread_kill\0pthread_sigqueue\0pthread_cancel\0tgkill\0timer_create\0setuid\0seteuid\0setreuid\0"
                   "setresuid\0setgid\0setegid\0setregid\0setresgid\0setgroups\0initgroups\0setfsuid\0setfsgid\0"
                   "capset\0unshare\0setns\0pkey_alloc\0"},
    {by_clock, "clock_gettime\0"},
    {by_subject, "getrusage\0"},
    {by_option, "prctl\0"},
    {by_number, "syscall\0"},
};

// Null is the default one. The others are all that those functions have had before it.
static const char *const versions[] = {NULL,          "GLIBC_2.2.5", "GLIBC_2.17", "GLIBC_2.3.2", "GLIBC_2.3.3",
                                       "GLIBC_2.3.4", "GLIBC_2.11",  "GLIBC_2.12", "GLIBC_2.28",  "GLIBC_2.30"};

// Written before their stubs are given out.
static struct {
    void *function;
    judge *judge;
} originals[MOST_STUBS];
static size_t stub_count;

extern char libc_stubs[MOST_STUBS][JUMP_BYTES] __attribute__((visibility("hidden")));
__asm__(HIDDEN_IN_ASSEMBLY("libc_stubs",
                           ".rept " TEXT_OF(MOST_STUBS) "\n .p2align 5\n 1:\n" JUMP_AS_CHOSEN("before_libc_call",
                                                                                              "1b") ".endr\n"));

CHOOSER(before_libc_call) {
    size_t stub = ((char *)token - libc_stubs[0]) / JUMP_BYTES;
    enum effect effect = originals[stub].judge(arguments);
    if (effect == ENDS_FOLDING) end_folding();
    if (effect != NONE) effect == STAYS_HOME ? stay_home() : come_home();
    return originals[stub].function;
}

static void *stub_of(const void *function) {
    for (size_t stub = 0; stub < stub_count; stub++)
        if (originals[stub].function == function) return libc_stubs[stub];
    return NULL;
}

// Before glibc 2.34 its threads and timers were in files of their own.
static bool is_part_of_libc(const struct image *image) {
    return image_answers_to(image, "libc.so.6") || image_answers_to(image, "libpthread.so.0") ||
           image_answers_to(image, "librt.so.1");
}

// An object before libc that has one of the names is called in its place, and may have found libc's function already.
static bool redirect_exports(const struct image *image, void *has_passed_libc) {
    bool is_kernels = image_holds(image, (void *)getauxval(AT_SYSINFO_EHDR));
    bool may_interpose =
        !is_kernels && !*(bool *)has_passed_libc && !is_in_unspin(image->dynamic) && !image_is_closed(image);
    *(bool *)has_passed_libc |= image_answers_to(image, "libc.so.6");
    if (!may_interpose && !is_part_of_libc(image)) return false;
    static struct export exports[2 * MOST_STUBS];
    size_t count = 0;
    for (size_t list = 0; list < COUNT_OF(watched); list++)
        for (const char *name = watched[list].names; *name; name += strlen(name) + 1) {
            const Elf64_Sym *usual = NULL;
            for (size_t i = 0; i < COUNT_OF(versions) && (!i || usual); i++) {
                const Elf64_Sym *symbol = image_find_symbol(image, name, versions[i]);
                if (!symbol || symbol == usual || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) continue;
                if (!i) usual = symbol;
                if (stub_count == MOST_STUBS || count == COUNT_OF(exports)) return true;
                void *function = (void *)(image->base + symbol->st_value);
                if (!stub_of(function)) originals[stub_count++] = (typeof(*originals)){function, watched[list].judge};
                exports[count++] = (struct export){name, versions[i], stub_of(function), NULL};
            }
        }
    return !image_redirect_exports(image, exports, count);
}

// A closed library is not written to, and keeps what it was bound to before. Lazy imports find the new table.
static bool redirect_imports(const struct image *image, MAYBE_UNUSED void *unused) {
    if (is_in_unspin(image->dynamic) || is_part_of_libc(image) || image_is_closed(image)) return false;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        void *target = import_target(&import), *stub = image_holds(image, target) ? NULL : stub_of(target);
        if (stub && !image_rewrite_slot(image, import.slot, stub)) return true;
    }
    return false;
}

static bool find_hindrance(const struct image *image, MAYBE_UNUSED void *unused) {
    note_hindrances_in(image);
    return !folding_is_allowed;
}

void watch_libc_lookups(void) {
    static bool has_tried;
    if (has_tried) return;
    has_tried = true;
    bool has_passed_libc = false;
    if (!folding_starts() || loader_each_image(find_hindrance, NULL) ||
        loader_each_image(redirect_exports, &has_passed_libc))
        end_folding();
}

void watch_libc_calls(void) {
    watch_libc_lookups();
    if (folding_is_unwanted()) end_folding();
    if (folding_is_allowed && (loader_each_image(redirect_imports, NULL) || pthread_atfork(come_home, NULL, NULL)))
        end_folding();
}
