#include "kmp/runtime.h"
#include "loader/scope.h"
#include "openmp/strays.h"

DEFINE_QUICK_THREAD_LOCAL(uint8_t, door_taken)

const struct entry *entry_named(const char *name) {
    for (const struct entry *entry = first_entry; entry < entries_end; entry++)
        if (strcmp(entry->name, name) == 0) return entry;
    return NULL;
}

void *kmp_stand_in(const struct provider *provider, const char *name) {
    const struct kmp_runtime *kmp = kmp_serving(provider);
    const struct entry *entry = kmp ? entry_named(name) : NULL;
    return entry && entry->theirs[kmp->index] ? entry_for_runtime(entry, kmp->index) : NULL;
}

CHOOSER(choose_by_door) {
    struct entry *entry = (struct entry *)((uintptr_t)token & -sizeof *entry);
    door_taken = (void **)token - entry->theirs;
    return entry->ours;
}

// For a call that came by a jump, or from generated code.
static const struct provider *likeliest_provider(void) {
    for (const struct member *member = current_member; member; member = member->outer)
        for (const struct kmp_runtime *kmp = kmp_runtimes; kmp < kmp_runtimes + MAX_KMP_RUNTIMES; kmp++)
            if (member->team->plan.front == &kmp->front) return kmp->provider;
    const struct provider *first = NULL;
    for (const struct provider *provider = loader_providers(); provider; provider = provider->next) {
        const struct kmp_runtime *kmp = provider->is_gnu ? NULL : kmp_serving(provider);
        if (kmp && kmp->has_run_regions && kmp->get_level()) return provider;
        if (!first && !provider->is_gnu) first = provider;
    }
    return first;
}

CHOOSER(choose_by_caller) {
    const struct entry *entry = token;
    const struct client *client = is_in_unspin(return_address) ? NULL : loader_learn_client_at(return_address);
    void *stray = stray_definition(client, entry->name);
    if (unlikely(stray)) return stray;
    const struct provider *provider = client && client->llvm_provider ? client->llvm_provider : likeliest_provider();
    if (unlikely(!provider)) {
        loader_supply_runtime("libomp.so.5");
        if (!likeliest_provider()) loader_supply_runtime("libomp.so");
        provider = likeliest_provider();
    }
    const struct kmp_runtime *kmp = provider ? kmp_serving(provider) : NULL;
    void *theirs = kmp ? entry->theirs[kmp->index] : provider ? image_find(&provider->image, entry->name, NULL) : NULL;
    if (unlikely(!theirs)) fatal("%s was called, but no loaded OpenMP runtime has it", entry->name);
    // A runtime reaches some of its own functions through the loader.
    if (!kmp || image_holds(&provider->image, return_address)) return theirs;
    door_taken = kmp->index;
    return entry->ours;
}
