// The entry points that start a region, and LLVM's rules for one: its size, and whose floating-point mode it has.
#include "kmp/binding.h"
#include "kmp/call.h"
#include "kmp/chunks.h"
#include "kmp/load.h"
#include "kmp/serve.h"
#include "openmp/thread_limit.h"
#include "team/pool.h"
#include "team/tree.h"

#define BINDING_BITS 7 // of gcc's flags

// On x86-64 every worker has the caller's floating-point mode in every region, and the caller gets it back at the end.
// Elsewhere each thread keeps its own.
#if defined(__x86_64__)
#define SHARES_FP_MODE true
#else
#define SHARES_FP_MODE false
#endif

// The num_threads and proc_bind clauses of the calling thread's next region, or 0.
static THREAD_LOCAL unsigned pushed_size, pushed_binding;

struct region {
    struct kmp_runtime *kmp;
    unsigned size; // as requested, with 0 for the default, until `is_ours` has settled it
    enum binding binding;
    void (*body)(void *);
    void *data;
    const struct loop *loop; // of a combined construct
    struct settings settings;
    struct member *enclosing;
};

static unsigned dynamic_size(const struct kmp_runtime *kmp, unsigned wanted) {
    unsigned cpus = kmp->get_num_procs(), others = other_running_threads(pool_free_team());
    return others >= cpus ? 1 : smaller(wanted, cpus - others);
}

static void count_passed_region(struct kmp_runtime *kmp, enum counter obstacle) {
    count(obstacle);
    if (!kmp->has_run_regions) kmp->has_run_regions = true;
}

// If not, the region is counted, and its size is what to ask the runtime for.
static bool is_ours(struct region *region) {
    struct kmp_runtime *kmp = region->kmp;
    enum counter obstacle = kmp_obstacle(kmp);
    region->enclosing = kmp_member(kmp);
    if (likely(obstacle == NO_OBSTACLE) || region->enclosing) {
        kmp->front.read_settings(&kmp->front, &region->settings);
        // An obstacle may have come up during one of our regions, and the runtime would take this for the outermost.
        int active_level = region->enclosing ? (int)region->enclosing->team->plan.active_level : 0;
        if (active_level >= region->settings.nesting) region->size = 1;
    }
    if (obstacle == NO_OBSTACLE && unlikely(kmp->get_level())) obstacle = PASS_INSIDE_PASSED_REGION;
    if (likely(obstacle == NO_OBSTACLE)) {
        if (!region->size) region->size = region->settings.threads;
        if (unlikely(region->settings.dynamic) && region->size > 1) region->size = dynamic_size(kmp, region->size);
        return true;
    }
    count_passed_region(kmp, obstacle);
    return false;
}

// A tool tells regions apart by their return addresses, so one that needs nothing of us reaches the runtime by a jump.
static void *destination(const struct entry *entry, void *ours) {
    struct kmp_runtime *kmp = kmp_called();
    enum counter obstacle = kmp_obstacle(kmp);
    if (likely(obstacle == NO_OBSTACLE) || kmp_member(kmp) || pushed_size || pushed_binding) {
        door_taken = kmp->index;
        return ours;
    }
    count_passed_region(kmp, obstacle);
    return entry->theirs[kmp->index];
}

#define REGION_ENTRY(name, result, ...)                                                                                \
    void switch_##name(void) __attribute__((visibility("hidden")));                                                    \
    LIST_ENTRY(name, switch_##name, true, result, __VA_ARGS__);                                                        \
    CHOOSER(choose_##name) { return destination(&listed_##name, (void *)ours_##name); }                                \
    __asm__(HIDDEN_IN_ASSEMBLY("switch_" #name, JUMP_AS_CHOSEN("choose_" #name, "choose_" #name)));                    \
    result ours_##name(__VA_ARGS__)

static unsigned first_with_callers_mode(const struct history *history, unsigned threads_held, fp_mode callers_mode) {
    if (!history->last_size) return 1;
    if (!SHARES_FP_MODE) return threads_held;
    return history->mode == callers_mode && !history->modes_differ ? history->last_size : 1;
}

static struct team *open_region(const struct region *region) {
    const struct kmp_runtime *kmp = region->kmp;
    struct team *team = pool_free_team();
    struct plan plan;
    memset(&plan, 0, sizeof plan);
    plan.front = &kmp->front;
    plan.enclosing = region->enclosing;
    unsigned size = reserve_threads(team, &plan, region->size, kmp->thread_limit);
    plan.settings = team->callers_settings = region->settings;
    plan.level = 1 + (plan.enclosing ? plan.enclosing->team->plan.level : 0);
    plan.settings.threads = value_at_level(&kmp->threads_by_level, plan.level, plan.settings.threads);
    plan.active_level = (size > 1) + (plan.enclosing ? plan.enclosing->team->plan.active_level : 0);
    plan.may_cancel = kmp->may_cancel;
    const struct history *history = history_of(team, plan.front);
    unsigned threads_held = history->threads_held;
    if (size > 1) pool_grow(team, size, plan.front);
    if (unlikely(kmp->front.bound_cpus)) kmp_plan_binding(&plan, region->binding);
    plan.callers_fp_mode = get_fp_mode();
    plan.first_fresh = first_with_callers_mode(history, threads_held, plan.callers_fp_mode);
    region_open(team, &plan, region->body, region->data, size, region->loop);
    if (unlikely(plan.binding)) kmp_register_workers(team);
    return team;
}

static void close_region(struct team *team) {
    // Of teams of one that are nested directly in each other, only the outermost restores the mode.
    const struct member *enclosing = team->plan.enclosing;
    bool restores = SHARES_FP_MODE && (team->root->job.size > 1 || !enclosing || enclosing->job.size > 1);
    if (restores && get_fp_mode() != team->plan.callers_fp_mode) set_fp_mode(team->plan.callers_fp_mode);
    release_threads(team);
    region_close(team);
}

// `words` holds the body, and then its arguments.
struct outlined {
    void **words;
    size_t count;
};

static void run_outlined(void *argument) {
    const struct outlined *outlined = argument;
    int32_t thread = kmp_of(current_member)->thread_number(NULL), id = current_member->id;
    call_with_words(outlined->words[0], &thread, &id, outlined->words + 1, outlined->count);
}

// `code` is the body as the program passed it.
static inline void run_to_end(struct region *region, const void *code) {
    struct inheritance inheritance;
    bool hands_on_defaults = defaults_are_handed_on();
    if (hands_on_defaults) inheritance_begin(&inheritance, &region->kmp->defaults, &region->body, &region->data);
    struct team *team = open_region(region);
    region_run(team, code);
    close_region(team);
    if (hands_on_defaults) inheritance_end(&inheritance);
}

static void run_region(struct region *region) { run_to_end(region, (const void *)region->body); }

static void run_outlined_region(struct region *region, struct outlined *outlined) {
    region->body = run_outlined;
    region->data = outlined;
    run_to_end(region, outlined->words[0]);
}

static void begin_region(struct region *region) { region_start(open_region(region)); }

static void end_region(struct member *root) {
    tree_join(root);
    close_region(root->team);
}

// Once everything passes through, the clause may be for a construct that we do not know.
#define CLAUSE(name, parameters, arguments, action)                                                                    \
    LIST_ENTRY(name, ours_##name, true, void, SITE, SPREAD parameters);                                                \
    void ours_##name(SITE, SPREAD parameters) {                                                                        \
        struct kmp_runtime *kmp = kmp_called();                                                                        \
        if (kmp_obstacle(kmp) == NO_OBSTACLE)                                                                          \
            (void)(action);                                                                                            \
        else                                                                                                           \
            KMP_THEIRS(name)(location, thread, SPREAD arguments);                                                      \
    }

static unsigned if_positive(int32_t value) { return value > 0 ? value : 0; }

// clang-format off
CLAUSE(__kmpc_push_proc_bind, (int32_t binding), (binding), pushed_binding = if_positive(binding))
CLAUSE(__kmpc_push_num_threads, (int32_t size), (size), pushed_size = if_positive(size))
// clang-format on

static struct region region_with_clauses(struct kmp_runtime *kmp) {
    struct region region = {kmp, pushed_size, .binding = pushed_binding};
    pushed_size = pushed_binding = 0;
    return region;
}

static void hand_on_clauses(const struct region *region, const struct location *location) {
    const struct kmp_runtime *kmp = region->kmp;
    if (region->size) KMP_THEIRS(__kmpc_push_num_threads)(location, kmp->thread_number(location), region->size);
    if (region->binding) KMP_THEIRS(__kmpc_push_proc_bind)(location, kmp->thread_number(location), region->binding);
}

REGION_ENTRY(__kmpc_fork_call, void, const struct location *location, int32_t word_count, void *body, ...) {
    struct kmp_runtime *kmp = kmp_called();
    COLLECT_WORDS(words, body, word_count);

    struct region region = region_with_clauses(kmp);
    if (is_ours(&region)) {
        run_outlined_region(&region, &(struct outlined){words, word_count});
        return;
    }
    hand_on_clauses(&region, location);
    call_with_words(KMP_THEIRS(__kmpc_fork_call), location, (void *)(intptr_t)word_count, words, 1 + word_count);
}

// The form that flang calls, with one word for all shared variables.
REGION_ENTRY(__kmpc_fork_call_if, void, const struct location *location, int32_t word_count, void *body,
             int32_t condition, void *data) {
    struct kmp_runtime *kmp = kmp_called();
    struct region region = region_with_clauses(kmp);
    if (!condition) region.size = 1;
    if (is_ours(&region)) {
        void *words[1 + REGISTER_WORDS] = {body, data};
        run_outlined_region(&region, &(struct outlined){words, 1});
        return;
    }
    if (condition) hand_on_clauses(&region, location);
    KMP_THEIRS(__kmpc_fork_call_if)(location, word_count, body, condition, data);
}

static void do_nothing(void *data) { (void)data; }

// Between these two the program runs the body itself.
REGION_ENTRY(__kmpc_serialized_parallel, void, SITE) {
    struct kmp_runtime *kmp = kmp_called();
    struct region region = region_with_clauses(kmp);
    region.body = do_nothing;
    region.size = 1;
    if (is_ours(&region))
        begin_region(&region);
    else
        KMP_THEIRS(__kmpc_serialized_parallel)(location, thread);
}

AT_SITE(__kmpc_end_serialized_parallel, void, end_region(member))

static struct region region_of(void (*body)(void *), void *data, unsigned size, unsigned flags,
                               MAYBE_UNUSED unsigned sections) {
    return (struct region){kmp_called(), size, flags & BINDING_BITS, body, .data = data};
}

static const struct front *front_of(const struct region *region) { return &region->kmp->front; }

#define SERVE_REGION(name, version, ...) REGION_ENTRY(name, __VA_ARGS__)
#define ROUTE(name, region)                                                                                            \
    (is_ours(region) ? NULL : (__typeof__(&ours_##name))listed_##name.theirs[(region)->kmp->index])

#include "gcc/entries/regions.h"
