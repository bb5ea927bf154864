#include "kmp/settings.h"
#include "base/tables.h"
#include "openmp/giving_up.h"
#include "openmp/wait_settings.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY_SERIAL 1
#define TOOL_FLUSH 3
#define NO_TOOL -2

struct variable_and_word {
    const char *name, *word;
};

static void refuse_setting(struct kmp_runtime *kmp, const char *setting) {
    note_cause("%s is left to %s", setting, image_file_name(&kmp->provider->image));
    give_up_runtime(&kmp->front, kmp->provider, PASS_UNSUPPORTED_SETTING);
}

static bool says_yes(const char *value) {
    static const char *const words[] = {KMP_YES};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (is_word(value, words[i])) return true;
    return false;
}

static bool turns_on(const char *value, const char *option) {
    const char *first = strcasestr(value, option);
    return first && !(first - value >= 2 && strncasecmp(first - 2, "no", 2) == 0);
}

static bool is_followed(const char *name, const char *value) {
    static const struct variable_and_word only_as[] = {KMP_FOLLOWED_AS}, only_without[] = {KMP_FOLLOWED_WITHOUT};
    static const char *const followed[] = {KMP_FOLLOWED}, *const own_prefixes[] = {KMP_OWN_PREFIXES};
    bool needs_word = false, is_listed = false;
    for (size_t i = 0; i < COUNT_OF(only_as); i++) {
        if (strcmp(name, only_as[i].name)) continue;
        if (is_word(value, only_as[i].word)) return true;
        needs_word = true;
    }
    if (needs_word) return false;
    for (size_t i = 0; i < COUNT_OF(only_without); i++) {
        if (strcmp(name, only_without[i].name)) continue;
        if (turns_on(value, only_without[i].word)) return false;
        is_listed = true;
    }
    for (size_t i = 0; i < COUNT_OF(own_prefixes); i++) {
        if (strncmp(name, own_prefixes[i], strlen(own_prefixes[i]))) continue;
        for (size_t j = 0; j < COUNT_OF(followed); j++) is_listed |= strcmp(name, followed[j]) == 0;
        return is_listed;
    }
    return true;
}

// `setting` is NAME=VALUE.
static void check_setting(struct kmp_runtime *kmp, const char *setting) {
    char name[64] = "";
    size_t length = strcspn(setting, "=");
    memcpy(name, setting, smaller(length, sizeof name - 1));
    if (setting[length] && !is_followed(name, setting + length + 1)) refuse_setting(kmp, setting);
}

void kmp_check_variables(struct kmp_runtime *kmp) {
    for (char **each = environ; each && *each; each++) check_setting(kmp, *each);
}

// Its argument is a list of variables, which only the runtime can tell the meaning of.
#define SET_DEFAULTS(name)                                                                                             \
    KMP_ENTRY(name, void, const char *settings, size_t fortrans_length) {                                              \
        struct kmp_runtime *kmp = kmp_called();                                                                        \
        refuse_setting(kmp, "kmp_set_defaults");                                                                       \
        KMP_THEIRS(name)(settings, fortrans_length);                                                                   \
    }

SET_DEFAULTS(kmp_set_defaults)
SET_DEFAULTS(kmp_set_defaults_)

// The runtime answers in the variable's unit.
static uint64_t blocktime_ns(const struct kmp_runtime *kmp) {
    const char *blocktime = getenv("KMP_BLOCKTIME");
    return (uint64_t)kmp->get_blocktime() * (blocktime && strcasestr(blocktime, "us") ? 1000 : 1000 * 1000);
}

static uint64_t spin_by_variables(const struct kmp_runtime *kmp) {
    // The first of these that is set decides the runtime's answer.
    static const char *const names[] = {"KMP_BLOCKTIME", "KMP_LIBRARY", "OMP_WAIT_POLICY"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (getenv(names[i]))
            return !blocktime_ns(kmp) || users_wait_setting(names[i]) ? blocktime_ns(kmp) : spin_by_wait_policy();
    return SPIN_ADAPTIVELY;
}

// Before any call has changed the runtime's answer.
static void read_spin_once(struct kmp_runtime *kmp) {
    if (!atomic_exchange(&kmp->has_read_spin, true)) kmp->front.spin_ns = kmp->users_spin_ns = spin_by_variables(kmp);
}

static void follow_blocktime(struct kmp_runtime *kmp, const void *setter) {
    const struct client *client = loader_client_at(setter);
    uint64_t spin_ns = blocktime_ns(kmp);
    if (!client || !client->path[0]) kmp->users_spin_ns = spin_ns;
    kmp->front.spin_ns = spin_ns ? kmp->users_spin_ns : 0;
}

// The runtime keeps a time for each thread's teams, and we keep the latest for all.
#define SET_BLOCKTIME(name, type)                                                                                      \
    KMP_ENTRY(name, void, type time) {                                                                                 \
        struct kmp_runtime *kmp = kmp_called();                                                                        \
        read_spin_once(kmp);                                                                                           \
        KMP_THEIRS(name)(time);                                                                                        \
        follow_blocktime(kmp, __builtin_return_address(0));                                                            \
    }

SET_BLOCKTIME(kmp_set_blocktime, int)
SET_BLOCKTIME(kmp_set_blocktime_, const int *)

static size_t chosen_stack_size(const struct kmp_runtime *kmp) {
    size_t wanted = kmp->get_stacksize(), usual = 0;
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return wanted;
    pthread_attr_getstacksize(&attributes, &usual);
    pthread_attr_destroy(&attributes);
    return wanted > usual ? wanted : 0;
}

static void read_lists(struct kmp_runtime *kmp) {
    const char *threads = getenv("OMP_NUM_THREADS"), *bindings = getenv("OMP_PROC_BIND");
    bool fit = read_level_lists(&kmp->threads_by_level, &kmp->binding_by_level);
    // The runtime makes something of lists with gaps or mistakes, too.
    if (!fit || (threads && strchr(threads, ',') && !kmp->threads_by_level.length) ||
        (bindings && strchr(bindings, ',') && !kmp->binding_by_level.length))
        refuse_setting(kmp, "the list in OMP_NUM_THREADS or OMP_PROC_BIND");
    // KMP_AFFINITY overrides it.
    if (kmp->binding_by_level.values[0] != kmp->get_proc_bind()) kmp->binding_by_level.length = 0;
}

// Intel's runtime binds a thread only as a region of its own begins.
static void check_binding(struct kmp_runtime *kmp) {
    static const char *const subsets[] = {HARDWARE_SUBSETS};
    bool binds = kmp->get_proc_bind();
    for (size_t i = 0; i < COUNT_OF(subsets); i++) binds |= getenv(subsets[i]) != NULL;
    if (binds && image_is_closed(&kmp->provider->image)) refuse_setting(kmp, "binding");
}

void kmp_read_settings(struct kmp_runtime *kmp) {
    check_binding(kmp);
    kmp_check_variables(kmp);
    kmp->may_cancel = kmp->get_cancellation();
    read_lists(kmp);
    if (kmp->get_library() == LIBRARY_SERIAL) refuse_setting(kmp, "KMP_LIBRARY=serial");
    int (*control_tool)(int, int, void *) = image_find(&kmp->provider->image, "omp_control_tool", NULL);
    if (control_tool && control_tool(TOOL_FLUSH, 0, NULL) != NO_TOOL) refuse_setting(kmp, "an OMPT tool");
    read_spin_once(kmp);
    kmp->front.stack_size = chosen_stack_size(kmp);
    kmp->front.bound_cpus = kmp->get_proc_bind() ? kmp->get_num_procs() : 0;
    kmp->thread_limit = getenv("OMP_THREAD_LIMIT") ? kmp->get_thread_limit() : INT_MAX;
    kmp->always_reduces_in_tree = says_yes(getenv("KMP_DETERMINISTIC_REDUCTION"));
}
