#include "kmp/runtime.h"
#include "kmp/call.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY_SERIAL 1
#define TOOL_FLUSH 3
#define NO_TOOL -2

struct kmp_runtime kmp;

// Needed only once.
static int (*get_proc_bind)(void), (*get_blocktime)(void), (*get_library)(void);
static size_t (*get_stacksize)(void);

// These change nothing in a region, or only what the runtime's own functions report to us.
static const char *const followed_variables[] = {
    "KMP_BLOCKTIME", "KMP_LIBRARY",  "KMP_STACKSIZE", "KMP_DUPLICATE_LIB_OK",
    "KMP_WARNINGS",  "KMP_SETTINGS", "KMP_VERSION",   "KMP_INIT_AT_FORK",
};
// Beside these, every other KMP_ variable asks for something that only the runtime can do.
static const char *const unsupported_variables[] = {
    "OMP_PLACES",       "GOMP_CPU_AFFINITY",    "OMP_THREAD_LIMIT",
    "OMP_CANCELLATION", "OMP_DISPLAY_AFFINITY", "INTEL_LIBITTNOTIFY64",
};

void kmp_set_obstacle(enum counter reason) {
    enum counter none = KMP_NO_OBSTACLE;
    atomic_compare_exchange_strong(&kmp.obstacle, &none, reason);
}

static void refuse_setting(const char *setting) {
    note_cause("%s is left to %s", setting, image_file_name(&kmp.provider->image));
    kmp_set_obstacle(PASS_UNSUPPORTED_SETTING);
}

static bool is_among(const char *assignment, const char *const *names, size_t name_count) {
    size_t length = strcspn(assignment, "=");
    for (size_t i = 0; i < name_count; i++)
        if (strlen(names[i]) == length && strncmp(assignment, names[i], length) == 0) return true;
    return false;
}

// The runtime reads them at its first use, so we look both as it loads and at the first region.
static void check_variables(void) {
    for (char **each = environ; each && *each; each++) {
        bool is_own = strncmp(*each, "KMP_", 4) == 0;
        bool is_list = strncmp(*each, "OMP_NUM_THREADS=", 16) == 0 && strchr(*each, ',');
        if (is_own ? !is_among(*each, followed_variables, COUNT_OF(followed_variables))
                   : is_list || is_among(*each, unsupported_variables, COUNT_OF(unsupported_variables)))
            refuse_setting(*each);
    }
}

static uint64_t chosen_spin_ns(void) {
    const char *blocktime = getenv("KMP_BLOCKTIME");
    if (!blocktime && !getenv("OMP_WAIT_POLICY") && !getenv("KMP_LIBRARY")) return SPIN_ADAPTIVELY;
    // The runtime answers in the variable's unit.
    return (uint64_t)get_blocktime() * (blocktime && strcasestr(blocktime, "us") ? 1000 : 1000 * 1000);
}

static size_t chosen_stack_size(void) {
    size_t wanted = get_stacksize(), usual = 0;
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return wanted;
    pthread_attr_getstacksize(&attributes, &usual);
    pthread_attr_destroy(&attributes);
    return wanted > usual ? wanted : 0;
}

static void do_nothing(void *unused) { (void)unused; }

// At exit the runtime frees what other members may still be using, unless it has a region of its own under way.
static void keep_runtime_busy(void) {
    void (*start)(void (*)(void *), void *, unsigned) = image_find(&kmp.provider->image, "GOMP_parallel_start", NULL);
    if (start && kmp_member()) start(do_nothing, NULL, 2);
}

static void read_start_up_state(void) {
    atexit(keep_runtime_busy);
    check_variables();
    if (get_proc_bind()) refuse_setting("binding");
    if (get_library() == LIBRARY_SERIAL) refuse_setting("KMP_LIBRARY=serial");
    int (*control_tool)(int, int, void *) = image_find(&kmp.provider->image, "omp_control_tool", NULL);
    if (control_tool && control_tool(TOOL_FLUSH, 0, NULL) != NO_TOOL) refuse_setting("an OMPT tool");
    kmp.front.spin_ns = chosen_spin_ns();
    kmp.front.stack_size = chosen_stack_size();
}

enum counter kmp_obstacle(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic bool has_started;
    if (unlikely(!has_started) && kmp.obstacle == KMP_NO_OBSTACLE) {
        // Outside the once, since starting takes the loader's lock.
        kmp.get_max_threads();
        pthread_once(&once, read_start_up_state);
        has_started = true;
    }
    return kmp.obstacle;
}

static void read_settings(const struct front *front, struct settings *settings) {
    (void)front;
    *settings = (struct settings){
        .threads = kmp.get_max_threads(), .dynamic = kmp.get_dynamic(), .nesting = kmp.get_max_active_levels()};
    kmp.get_schedule(&settings->schedule, &settings->chunk);
}

static void write_settings(const struct front *front, const struct settings *wanted) {
    struct settings present;
    read_settings(front, &present);
    if (present.threads != wanted->threads) kmp.set_num_threads(wanted->threads);
    if (present.dynamic != wanted->dynamic) kmp.set_dynamic(wanted->dynamic);
    if (present.nesting != wanted->nesting) kmp.set_max_active_levels(wanted->nesting);
    if (present.schedule != wanted->schedule || present.chunk != wanted->chunk)
        kmp.set_schedule(wanted->schedule, wanted->chunk);
}

static bool find_functions(const struct image *image) {
#define FIND(pointer, name) (*(void **)&pointer = image_find(image, name, NULL))
#define FIND_OMP(field) FIND(kmp.field, "omp_" #field)
    for (struct entry *entry = first_entry; entry < entries_end; entry++)
        entry->theirs = image_find(image, entry->name, NULL);
    return FIND_OMP(get_max_threads) && FIND_OMP(set_num_threads) && FIND_OMP(get_dynamic) && FIND_OMP(set_dynamic) &&
           FIND_OMP(get_max_active_levels) && FIND_OMP(set_max_active_levels) && FIND_OMP(get_schedule) &&
           FIND_OMP(set_schedule) && FIND_OMP(get_level) && FIND(kmp.thread_number, "__kmpc_global_thread_num") &&
           FIND(kmp.enter_critical, "__kmpc_critical") && FIND(kmp.leave_critical, "__kmpc_end_critical") &&
           FIND(get_proc_bind, "omp_get_proc_bind") && FIND(get_blocktime, "kmp_get_blocktime") &&
           FIND(get_library, "kmp_get_library") && FIND(get_stacksize, "kmp_get_stacksize_s");
}

struct precedence {
    uintptr_t runtime_start;
    bool we_came_first;
};

// Code that was loaded before us may be running, and another preload that intercepts regions has the first say.
static int find_precedence(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct precedence *precedence = argument;
    struct image image;
    if (!image_open(&image, info)) return 0;
    if (image.start == precedence->runtime_start) return 1;
    if ((uintptr_t)&kmp >= image.start && (uintptr_t)&kmp < image.end) precedence->we_came_first = true;
    if (!image_find(&image, "__kmpc_fork_call", "VERSION")) return 0;
    precedence->we_came_first = false;
    return 1;
}

bool kmp_serve(const struct provider *provider) {
    struct precedence precedence = {provider->image.start, false};
    dl_iterate_phdr(find_precedence, &precedence);
    if (kmp.provider || !CAN_CALL_WITH_WORDS || !precedence.we_came_first || !loader_hears_of_loads() ||
        unspin_is_disabled() || !find_functions(&provider->image)) {
        kmp_set_obstacle(PASS_OTHER_RUNTIME);
        return false;
    }
    kmp.front =
        (struct front){.number = front_number(), .read_settings = read_settings, .apply_settings = write_settings};
    kmp.provider = provider;
    check_variables();
    return true;
}
