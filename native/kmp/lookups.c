#include "kmp/lookups.h"
#include "loader/scope.h"

#include <dlfcn.h>
#include <stdlib.h>

static bool answers_callers;

struct question {
    const void *caller;
    void *handle;
    const char *name;
    void *answer; // null if it is none of ours
};

static void find_answer(void *argument) {
    struct question *question = argument;
    bool is_by_scope = question->handle == RTLD_DEFAULT || question->handle == RTLD_NEXT;
    void *found = question->handle == RTLD_NEXT ? NULL : dlsym(question->handle, question->name);
    // What dlsym searches for these two depends on its caller.
    const struct provider *provider =
        !found && is_by_scope ? provider_in_scope_of(question->caller) : provider_at(found);
    if (provider && image_is_closed(&provider->image)) question->answer = kmp_stand_in(provider, question->name);
    dlerror();
}

static THREAD_LOCAL void *prepared_answer;

static void *give_prepared_answer(void) { return prepared_answer; }

// The token is the real function, which has to see the caller's own return address.
CHOOSER(choose_lookup) {
    struct question question = {return_address, (void *)arguments[0], (const char *)arguments[1], NULL};
    void *real = *(void **)token;
    // The library may have been loaded without a notice, and be bound to the runtime.
    if (question.handle != RTLD_DEFAULT && question.handle != RTLD_NEXT)
        loader_learn_client_at(((const struct link_map *)question.handle)->l_ld);
    if (!is_openmp_symbol(question.name) || !entry_named(question.name)) return real;
    with_objects_held(find_answer, &question);
    return (prepared_answer = question.answer) ? (void *)give_prepared_answer : real;
}

__attribute__((used)) static void *const real_dlsym = dlsym, *const real_dlvsym = dlvsym;
void answer_dlsym(void) __attribute__((visibility("hidden"))),
    answer_dlvsym(void) __attribute__((visibility("hidden")));
__asm__(HIDDEN_IN_ASSEMBLY("answer_dlsym", JUMP_AS_CHOSEN("choose_lookup", "real_dlsym"))
            HIDDEN_IN_ASSEMBLY("answer_dlvsym", JUMP_AS_CHOSEN("choose_lookup", "real_dlvsym")));

void kmp_answer_lookups_of(const struct image *image) {
    if (!answers_callers || is_in_unspin(image->dynamic) || provider_at(image->dynamic)) return;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        bool has_version = strcmp(import.name, "dlvsym") == 0;
        if (!has_version && strcmp(import.name, "dlsym")) continue;
        // One that leads elsewhere belongs to a tool.
        void *bound_to = import_target(&import);
        if (image_holds(image, bound_to) || bound_to == (has_version ? real_dlvsym : real_dlsym))
            image_rewrite_slot(image, import.slot, has_version ? (void *)answer_dlvsym : (void *)answer_dlsym);
    }
}

static bool answer_lookups_of_each(const struct image *image, void *unused) {
    (void)unused;
    kmp_answer_lookups_of(image);
    return false;
}

bool kmp_redirect_lookups(const struct kmp_runtime *kmp) {
    const struct image *image = &kmp->provider->image;
    if (image_is_closed(image)) {
        answers_callers = true;
        loader_each_image(answer_lookups_of_each, NULL);
        return true;
    }
    // LLVM's runtime has many of its names in one of libgomp's versions too.
    static const char *const versions[] = {"VERSION",  "OMP_1.0",  "OMP_3.0",   "OMP_3.1",  "OMP_4.0",
                                           "OMP_4.5",  "OMP_5.0",  "OMP_5.0.1", "GOMP_1.0", "GOMP_2.0",
                                           "GOMP_3.0", "GOMP_4.0", "GOMP_4.5",  "GOMP_5.0", "GOMP_5.0.1"};
    struct export *exports = allocate_unaligned((entries_end - first_entry) * COUNT_OF(versions) * sizeof *exports);
    size_t count = 0;
    for (const struct entry *entry = first_entry; entry < entries_end; entry++)
        for (size_t i = 0; entry->theirs[kmp->index] && i < COUNT_OF(versions); i++)
            if (image_find(image, entry->name, versions[i]))
                exports[count++] =
                    (struct export){entry->name, versions[i], entry_for_runtime(entry, kmp->index), NULL};
    bool succeeded = image_redirect_exports(image, exports, count);
    free(exports);
    return succeeded;
}
