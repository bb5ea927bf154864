// The entry points that start a region, and LLVM's rules for one: its size, and whose floating-point mode it has.
#include "kmp/call.h"
#include "kmp/chunks.h"
#include "kmp/runtime.h"
#include "team/pool.h"
#include "team/tree.h"

#include <stdarg.h>

// The num_threads clause of the calling thread's next region, or 0.
static THREAD_LOCAL unsigned pushed_size;

struct region {
    unsigned size; // as requested, with 0 for the default, until `is_ours` has settled it
    struct settings settings;
    struct member *enclosing;
};

// If not, the region is counted, and its size is what to ask the runtime for.
static bool is_ours(struct region *region) {
    enum counter obstacle = kmp_obstacle();
    region->enclosing = kmp_member();
    if (likely(obstacle == KMP_NO_OBSTACLE) || region->enclosing) {
        kmp.front.read_settings(&kmp.front, &region->settings);
        // An obstacle may have come up during one of our regions, and the runtime would take this for the outermost.
        int active_level = region->enclosing ? (int)region->enclosing->team->plan.active_level : 0;
        if (active_level >= region->settings.nesting) region->size = 1;
    }
    if (obstacle == KMP_NO_OBSTACLE && unlikely(kmp.get_level())) obstacle = PASS_INSIDE_PASSED_REGION;
    // The runtime sizes a dynamic team by what else is running on the machine.
    if (obstacle == KMP_NO_OBSTACLE && unlikely(region->settings.dynamic) && !region->enclosing) {
        note_cause("OMP_DYNAMIC is left to %s", image_file_name(&kmp.provider->image));
        obstacle = PASS_UNSUPPORTED_SETTING;
    }
    if (likely(obstacle == KMP_NO_OBSTACLE)) {
        if (!region->size) region->size = region->settings.threads;
        return true;
    }
    count(obstacle);
    if (!kmp.has_run_regions) kmp.has_run_regions = true;
    return false;
}

static struct team *open_region(const struct region *region, void (*body)(void *), void *data,
                                const struct loop *loop) {
    struct team *team = pool_free_team();
    struct plan plan;
    memset(&plan, 0, sizeof plan);
    plan.front = &kmp.front;
    plan.enclosing = region->enclosing;
    plan.settings = team->callers_settings = region->settings;
    plan.level = 1 + (plan.enclosing ? plan.enclosing->team->plan.level : 0);
    plan.active_level = (region->size > 1) + (plan.enclosing ? plan.enclosing->team->plan.active_level : 0);
    if (region->size > 1) pool_grow(team, region->size, &kmp.front);
    // Every worker has the caller's mode in every region, and the caller gets it back at the end.
    plan.callers_fp_mode = get_fp_mode();
    const struct history *history = history_of(team, plan.front);
    bool last_team_has_it = history->last_size && history->mode == plan.callers_fp_mode && !history->modes_differ;
    plan.first_fresh = last_team_has_it ? history->last_size : 1;
    region_open(team, &plan, body, data, region->size, loop);
    return team;
}

static void close_region(struct team *team) {
    // Of teams of one that are nested directly in each other, only the outermost restores the mode.
    const struct member *enclosing = team->plan.enclosing;
    bool restores = team->root->job.size > 1 || !enclosing || enclosing->job.size > 1;
    if (restores && get_fp_mode() != team->plan.callers_fp_mode) set_fp_mode(team->plan.callers_fp_mode);
    region_close(team);
}

static void run_region(const struct region *region, void (*body)(void *), void *data, const struct loop *loop,
                       const struct client *client) {
    struct team *team = open_region(region, body, data, loop);
    region_run(team, client);
    close_region(team);
}

// Once everything passes through, the clause may be for a construct that we do not know.
KMP_ENTRY(__kmpc_push_num_threads, void, SITE, int32_t size) {
    if (kmp.obstacle == KMP_NO_OBSTACLE)
        pushed_size = size > 0 ? size : 0;
    else
        KMP_THEIRS(__kmpc_push_num_threads)(location, thread, size);
}

// The clause does nothing while binding is off, and binding is an obstacle.
KMP_ENTRY(__kmpc_push_proc_bind, void, SITE, int32_t binding) {
    if (kmp_obstacle() != KMP_NO_OBSTACLE) KMP_THEIRS(__kmpc_push_proc_bind)(location, thread, binding);
}

// `words` holds the body, and then its arguments.
struct outlined {
    void **words;
    size_t count;
};

static void run_outlined(void *argument) {
    const struct outlined *outlined = argument;
    int32_t thread = kmp.thread_number(NULL), id = current_member->id;
    call_with_words(outlined->words[0], &thread, &id, outlined->words + 1, outlined->count);
}

KMP_ENTRY(__kmpc_fork_call, void, const struct location *location, int32_t word_count, void *body, ...) {
    void *words[1 + word_count + REGISTER_WORDS];
    words[0] = body;
    va_list arguments;
    va_start(arguments, body);
    for (int32_t i = 1; i <= word_count; i++) words[i] = va_arg(arguments, void *);
    va_end(arguments);

    struct region region = {.size = pushed_size};
    pushed_size = 0;
    if (is_ours(&region)) {
        run_region(&region, run_outlined, &(struct outlined){words, word_count}, NULL, NULL);
        return;
    }
    if (region.size) KMP_THEIRS(__kmpc_push_num_threads)(location, kmp.thread_number(location), region.size);
    call_with_words(listed___kmpc_fork_call.theirs, location, (void *)(intptr_t)word_count, words, 1 + word_count);
}

static void do_nothing(void *data) { (void)data; }

// Between these two the program runs the body itself.
KMP_ENTRY(__kmpc_serialized_parallel, void, SITE) {
    struct region region = {.size = 1};
    pushed_size = 0;
    if (is_ours(&region))
        region_start(open_region(&region, do_nothing, NULL, NULL));
    else
        KMP_THEIRS(__kmpc_serialized_parallel)(location, thread);
}

AT_SITE(__kmpc_end_serialized_parallel, void, (tree_join(member), close_region(member->team)))

#define BODY void (*body)(void *), void *data, unsigned size

KMP_ENTRY(GOMP_parallel, void, BODY, unsigned flags) {
    struct region region = {.size = size};
    if (is_ours(&region))
        run_region(&region, body, data, NULL, loader_client_at((void *)body));
    else
        KMP_THEIRS(GOMP_parallel)(body, data, region.size, flags);
}

// `parameters` and `arguments` are in parentheses, and follow the team size.
#define COMBINED(name, parameters, arguments, describe)                                                                \
    KMP_ENTRY(name, void, BODY, UNWRAP parameters, unsigned flags) {                                                   \
        struct region region = {.size = size};                                                                         \
        if (!is_ours(&region)) {                                                                                       \
            KMP_THEIRS(name)(body, data, region.size, UNWRAP arguments, flags);                                        \
            return;                                                                                                    \
        }                                                                                                              \
        struct loop loop = describe;                                                                                   \
        run_region(&region, body, data, &loop, NULL);                                                                  \
    }

#define PARALLEL_LOOP(kind, schedule)                                                                                  \
    COMBINED(GOMP_parallel_loop_##kind, (long start, long end, long step, long chunk), (start, end, step, chunk),      \
             kmp_scheduled(signed_loop(start, end, step), schedule, chunk))
#define PARALLEL_RUNTIME_LOOP(kind)                                                                                    \
    COMBINED(GOMP_parallel_loop_##kind, (long start, long end, long step), (start, end, step),                         \
             kmp_scheduled(signed_loop(start, end, step), KMP_RUNTIME, 0))

// clang-format off
PARALLEL_LOOP(static, KMP_STATIC)
PARALLEL_LOOP(dynamic, KMP_DYNAMIC)
PARALLEL_LOOP(guided, KMP_GUIDED)
PARALLEL_LOOP(nonmonotonic_dynamic, KMP_DYNAMIC)
PARALLEL_LOOP(nonmonotonic_guided, KMP_GUIDED)
PARALLEL_RUNTIME_LOOP(runtime)
PARALLEL_RUNTIME_LOOP(nonmonotonic_runtime)
PARALLEL_RUNTIME_LOOP(maybe_nonmonotonic_runtime)
COMBINED(GOMP_parallel_sections, (unsigned sections), (sections), kmp_sections(sections))
// clang-format on
