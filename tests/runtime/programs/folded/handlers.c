/* A signal reaches the thread that it was meant for, and its handler has that thread's state. */
#include "../folding.h"
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>

static pthread_t handles[MAX_TEAM];
static pid_t threads[MAX_TEAM], handling_thread;
static int handled, is_finished;

static void note_thread(int member) { handles[member] = pthread_self(), threads[member] = own_thread(); }

static void note_handler(int number) {
    handling_thread = own_thread();
    __atomic_fetch_add(&handled, 1, __ATOMIC_RELEASE);
}

static void note_handler_at_home(int number) {
    CHECK(!is_guest());
    note_handler(number);
}

static void handle(int number, void (*handler)(int)) {
    CHECK(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL) == 0);
}

static sigset_t only(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static void pass_barriers(int member) { barrier(), barrier(); }

static member_work *send_to;
static int members;

static void *signal_each_member(void *unused) {
    /* Most go to the caller, so that some find it running a guest. */
    for (int sent = 0; sent < members + 20; sent++) {
        int member = sent < members ? sent : 0;
        send_to(member);
        while (load(&handled) == sent) usleep(200);
        CHECK(handling_thread == threads[member]);
    }
    raise_flag(&is_finished);
    return NULL;
}

static void signal_members(member_work *send, bool while_in_regions) {
    send_to = send, members = omp_get_max_threads();
    handle(SIGUSR1, note_handler_at_home);
    run_team(note_thread);
    warm_up();
    pthread_t sender = start_thread(signal_each_member, NULL);
    while (while_in_regions && !is_raised(&is_finished)) run_team(pass_barriers);
    pthread_join(sender, NULL);
}

static void send_by_handle(int member) { CHECK(pthread_kill(handles[member], SIGUSR1) == 0); }

static void sent_by_pthread_kill(void) { signal_members(send_by_handle, true); }

/* As another process would, unseen by the runtime. */
static void send_by_id(int member) { CHECK(raw_syscall(SYS_tgkill, getpid(), threads[member], SIGUSR1) == 0); }

static void sent_from_outside(void) { signal_members(send_by_id, true); }

static void sent_to_idle_workers(void) { signal_members(send_by_id, false); }

static void send_by_timer(int member) {
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1, ._sigev_un._tid = threads[member]};
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000000}, NULL) == 0);
}

static void sent_by_a_timer(void) { signal_members(send_by_timer, true); }

static void signal_the_caller_and_spin(int member) {
    send_by_handle(0);
    while (!load(&handled)) {
    }
    CHECK(handling_thread == threads[0]);
}

static void guest_signals_the_caller(void) {
    handle(SIGUSR1, note_handler_at_home);
    run_team(note_thread);
    once_as_guest(signal_the_caller_and_spin);
}

static void raise_and_check(int member) { CHECK(raise(SIGUSR1) == 0 && handling_thread == own_thread()); }

static void raised(void) {
    handle(SIGUSR1, note_handler_at_home);
    once_as_guest(raise_and_check);
}

static void run_beside_timer(int timer, int number) {
    warm_up();
    handle(number, note_handler_at_home);
    CHECK(setitimer(timer, &(struct itimerval){{0, 500}, {0, 500}}, NULL) == 0);
    while (load(&handled) < 20) run_team(pass_barriers);
    CHECK(setitimer(timer, &(struct itimerval){0}, NULL) == 0);
}

static void alarms(void) { run_beside_timer(ITIMER_REAL, SIGALRM); }

static void profiling_timer(void) { run_beside_timer(ITIMER_PROF, SIGPROF); }

static void spin_until_the_alarm(int member) {
    ualarm(1000, 0);
    while (!load(&handled)) {
    }
}

static void guest_spins_for_a_handler(void) {
    handle(SIGALRM, note_handler_at_home);
    once_as_guest(spin_until_the_alarm);
}

static void collect_own_signal(int member) {
    sigset_t awaited = only(SIGUSR1);
    int number;
    CHECK(raw_syscall(SYS_tgkill, getpid(), own_thread(), SIGUSR1) == 0);
    CHECK(sigwait(&awaited, &number) == 0 && number == SIGUSR1);
}

static void collected_by_sigwait(void) {
    sigset_t awaited = only(SIGUSR1);
    int number;
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    run_team(do_nothing);
    /* It stays pending through all the regions. */
    kill(getpid(), SIGUSR1);
    warm_up();
    CHECK(sigwait(&awaited, &number) == 0 && number == SIGUSR1);
    once_as_guest(collect_own_signal);
}

static void terminate_and_spin(int member) {
    kill(getpid(), SIGTERM);
    while (!load(&handled)) {
    }
}

static void terminated(void) { once_as_guest(terminate_and_spin); }

static void call_abort(int member) { abort(); }

static void say_which_member(int number) { printf("signal %d in member %d\n", number, omp_get_thread_num()); }

static void aborted(void) {
    handle(SIGABRT, say_which_member);
    once_as_guest(call_abort);
}

/* The kernel sends this to the thread that writes, before the call returns. */
static void write_to_a_closed_pipe(int member) {
    int ends[2];
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0);
    CHECK(write(ends[1], "", 1) == -1 && errno == EPIPE && handling_thread == own_thread());
}

static void broken_pipe_handled(void) {
    handle(SIGPIPE, note_handler);
    once_as_guest(write_to_a_closed_pipe);
}

static void broken_pipe(void) {
    handle(SIGPIPE, SIG_DFL);
    once_as_guest(write_to_a_closed_pipe);
}

static __thread volatile char *volatile own_page;
static __thread sigjmp_buf recovery;

static void touch_a_closed_page(int member) {
    own_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *own_page = member;
    CHECK(*own_page == member);
}

static void open_own_page(int number) { CHECK(mprotect((char *)own_page, 1, PROT_READ | PROT_WRITE) == 0); }

static void fault_repaired(void) {
    handle(SIGSEGV, open_own_page);
    repeat(touch_a_closed_page);
}

static void fault(void) { once_as_guest(touch_a_closed_page); }

static void jump_back(int number) { siglongjmp(recovery, 1); }

/* The jump restores a mask that was saved in an earlier phase. */
static void recover_from_a_fault(int member) {
    if (!sigsetjmp(recovery, true)) {
        barrier();
        touch_a_closed_page(member);
        CHECK(!"reached");
    }
    sigset_t mask;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && sigisemptyset(&mask));
}

static void fault_left_by_a_jump(void) {
    handle(SIGSEGV, jump_back);
    repeat(recover_from_a_fault);
}

static char spare_stack[1 << 17];

static void set_spare_stack(int member) {
    CHECK(sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL) == 0);
}

static int recurse(volatile char *outer) {
    volatile char frame[1024] = {*outer};
    return load(&is_finished) ? 0 : recurse(frame) + frame[1];
}

static void overflow_the_stack(int member) {
    if (member == last_member() && !sigsetjmp(recovery, true)) CHECK(recurse("") < 0);
}

/* Only the last member's thread has a stack for the handler. */
static void stack_overflow_handled(void) {
    handle(SIGSEGV, jump_back);
    once_as_guest(set_spare_stack);
    for (int round = 0; round < ROUNDS; round++) {
        run_empty_teams(WARM_UP_RUNS);
        run_team(overflow_the_stack);
    }
}

MAIN(CASE(sent_by_pthread_kill), CASE(sent_from_outside), CASE(sent_to_idle_workers), CASE(sent_by_a_timer),
     CASE(guest_signals_the_caller), CASE(raised), CASE(alarms), CASE(profiling_timer), CASE(guest_spins_for_a_handler),
     CASE(collected_by_sigwait), CASE(terminated), CASE(aborted), CASE(broken_pipe_handled), CASE(broken_pipe),
     CASE(fault_repaired), CASE(fault), CASE(fault_left_by_a_jump), CASE(stack_overflow_handled))
