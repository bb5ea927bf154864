/* A program with no OpenMP of its own that loads libraries built from plugin.c, as Python does. Arguments are steps:
     local:L, global:L, lazy:L, deep:L   load the library in that way; also lazy_and_deep:L
     close:L                             unload it
     limit:L:N                           set the count through a handle, as threadpoolctl does
     run:L[:M]                           run L's team on its own constructs, or on M's
     inside:L:M                          run L's team, whose members load M and run its constructs
     beside:L:M                          run L's teams while another thread loads, runs and unloads M
     call:L:F, inside_call:L:M           run L's team on its function F; as inside, on M's cancel_work
     jumps:L:M                           have one member of L's team call M's functions that end in a jump
     asks:L:M:N                          run L's team on code of M's, which calls queries of N's that end in a jump
     asks_inside:L:M                     have one member of L's team run M's, which calls such a query of L's
     locks:L:M                           have one member of L's team use M's locks, by functions that end in a jump
     pause:L                             pause L's runtime for good
     whose:F                             name the library in which dladdr puts what dlsym finds, as mkl-service does
     census                              count the threads, and say whether unspin is loaded
     fork                                go on in a child
     probe                               look for OpenMP in the global scope, as mkl-service and OpenBLAS do */
#include "../check.h"
#include <dlfcn.h>
#include <glob.h>

extern int weak_in_parallel(void) __asm__("omp_in_parallel") __attribute__((weak));

typedef void work(int *);
static const char *first, *second;
static int finished;

static void *load(const char *path, int flags) {
    void *handle = dlopen(path, flags);
    if (!handle) fail(path, 0, dlerror());
    return handle;
}

static void *find(const char *path, const char *name) {
    void *handle = load(path, RTLD_LAZY | RTLD_NOLOAD), *address = dlsym(handle, name);
    dlclose(handle);
    CHECK(address);
    return address;
}

static int run_team(const char *path, work *function, int *sum) {
    *sum = 0;
    return ((int (*)(work *, int *))find(path, "run_team"))(function, sum);
}

static void run_and_print(const char *path, work *function) {
    int sum, members = run_team(path, function, &sum);
    dprintf(1, "%s: %d members, sum %d\n", basename(path), members, sum);
}

static void load_and_work(int *sum) { ((work *)dlsym(load(second, RTLD_NOW), "share_work"))(sum); }

static void load_and_cancel(int *sum) { ((work *)dlsym(load(second, RTLD_NOW), "cancel_work"))(sum); }

static void call_jumping_functions(void) {
    int sum = 0, (*run)(work *, int *) = find(first, "run_on_one_member");
    int members = run(find(second, "end_in_barrier"), &sum) + run(find(second, "end_in_task_group"), &sum);
    dprintf(1, "%d members, sum %d\n", members, sum);
}

static void ask_through(const char *both) {
    char *answering = strdupa(both), *asking = strsep(&answering, ":");
    *(void **)find(asking, "other_size_query") = find(answering, "end_in_size_query");
    *(void **)find(asking, "other_number_query") = find(answering, "end_in_number_query");
    run_and_print(first, find(asking, "ask_both"));
}

static void ask_from_inner_team(int *sum) {
    *(void **)find(second, "other_size_query") = find(first, "end_in_size_query");
    run_team(second, find(second, "ask_outer_team"), sum);
}

static void use_locks(int *sum) {
    const char *steps[] = {"end_in_named_critical", "end_in_unlock", "end_in_nest_lock", "add_depth_and_unlock"};
    for (int i = 0; i < 8; i++) ((work *)find(second, steps[i % 4]))(sum);
}

static void run_on_one_and_print(work *function) {
    int sum = 0, members = ((int (*)(work *, int *))find(first, "run_on_one_member"))(function, &sum);
    dprintf(1, "%d members, sum %d\n", members, sum);
}

static void name_owner(void) {
    Dl_info owner;
    CHECK(dladdr(dlsym(RTLD_DEFAULT, first), &owner));
    dprintf(1, "%s\n", basename(owner.dli_fname));
}

static void *load_repeatedly(void *expected) {
    for (int round = 0, sum; round < 100; round++) {
        void *handle = load(second, RTLD_NOW);
        run_team(second, dlsym(handle, "share_work"), &sum);
        CHECK(sum == *(int *)expected && dlclose(handle) == 0);
    }
    raise_flag(&finished);
    return NULL;
}

static void run_beside_loading(void) {
    int expected, sum;
    work *function = find(first, "share_work");
    run_team(first, function, &expected);
    pthread_t loader = start_thread(load_repeatedly, &expected);
    while (!is_raised(&finished)) {
        run_team(first, function, &sum);
        CHECK(sum == expected);
    }
    pthread_join(loader, NULL);
    run_and_print(first, function);
}

static void unload(void) {
    void *handle = load(first, RTLD_LAZY | RTLD_NOLOAD);
    CHECK(dlclose(handle) == 0 && dlclose(handle) == 0);
    CHECK(!dlopen(first, RTLD_LAZY | RTLD_NOLOAD));
}

static void take_census(void) {
    glob_t threads;
    CHECK(glob("/proc/self/task/*", 0, NULL, &threads) == 0);
    bool has_unspin = false;
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) has_unspin |= strstr(line, "/libunspin.so") != NULL;
    dprintf(1, "%zu threads, %s unspin\n", threads.gl_pathc, has_unspin ? "with" : "without");
    fclose(maps);
    globfree(&threads);
}

static void go_on_in_a_child(void) {
    pid_t child = fork();
    if (child == 0) return;
    await_success(child);
    exit(0);
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        const char *step = strsep(&argv[i], ":");
        first = strsep(&argv[i], ":");
        second = argv[i];
        if (!strcmp(step, "local")) load(first, RTLD_NOW);
        if (!strcmp(step, "global")) load(first, RTLD_NOW | RTLD_GLOBAL);
        if (!strcmp(step, "lazy")) load(first, RTLD_LAZY);
        if (!strcmp(step, "deep")) load(first, RTLD_NOW | RTLD_DEEPBIND);
        if (!strcmp(step, "lazy_and_deep")) load(first, RTLD_LAZY | RTLD_DEEPBIND);
        if (!strcmp(step, "close")) unload();
        if (!strcmp(step, "limit")) ((void (*)(int))find(first, "omp_set_num_threads"))(atoi(second));
        if (!strcmp(step, "run")) run_and_print(first, find(second ? second : first, "share_work"));
        if (!strcmp(step, "inside")) run_and_print(first, load_and_work);
        if (!strcmp(step, "call")) run_and_print(first, find(first, second));
        if (!strcmp(step, "inside_call")) run_and_print(first, load_and_cancel);
        if (!strcmp(step, "jumps")) call_jumping_functions();
        if (!strcmp(step, "asks")) ask_through(second);
        if (!strcmp(step, "asks_inside")) run_on_one_and_print(ask_from_inner_team);
        if (!strcmp(step, "locks")) run_on_one_and_print(use_locks);
        if (!strcmp(step, "pause")) CHECK(((int (*)(int))find(first, "omp_pause_resource_all"))(2) == 0);
        if (!strcmp(step, "whose")) name_owner();
        if (!strcmp(step, "beside")) run_beside_loading();
        if (!strcmp(step, "census")) take_census();
        if (!strcmp(step, "fork")) go_on_in_a_child();
        if (!strcmp(step, "probe"))
            dprintf(1, "dlsym %d, weak %d\n", dlsym(RTLD_DEFAULT, "omp_get_num_threads") != NULL,
                    weak_in_parallel != NULL);
    }
}
