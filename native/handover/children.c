#include "handover/children.h"
#include "handover/preloads.h"
#include "handover/variables.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_STACK_BYTES = 2048, MOST_MAPPINGS = 256 };

// For an environment that is too large for a small stack. A child of vfork that succeeds leaves its mapping in the
// parent, where the same thread removes it the next time.
static struct mapping {
    _Atomic uintptr_t thread;
    pid_t process;
    void *memory;
    size_t size;
} mappings[MOST_MAPPINGS];

static void release(struct mapping *mapping) {
    int saved_errno = errno;
    syscall(SYS_munmap, mapping->memory, mapping->size);
    mapping->thread = 0;
    errno = saved_errno;
}

// `spare` is the record where the table is full.
static struct mapping *map_memory(size_t size, struct mapping *spare) {
    uintptr_t self = (uintptr_t)pthread_self();
    pid_t process = getpid();
    struct mapping *found = NULL;
    for (struct mapping *each = mappings; each < mappings + MOST_MAPPINGS; each++) {
        if (each->thread == self && each->process != process) release(each);
        uintptr_t nobody = 0;
        if (!found && !each->thread && atomic_compare_exchange_strong(&each->thread, &nobody, self)) found = each;
    }
    if (!found) found = spare;
    found->process = process;
    found->size = size;
    found->memory = (void *)syscall(SYS_mmap, NULL, size, (long)(PROT_READ | PROT_WRITE),
                                    (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
    if (found->memory != MAP_FAILED) return found;
    found->thread = 0;
    return NULL;
}

static const struct preloads none = {"", "", false};

static struct preloads preloads_for(const struct program *program, char *const *entries, struct preloads preloads) {
    // `ldd` would list them.
    if (!has_preloads(preloads) || value_in(entries, "LD_TRACE_LOADED_OBJECTS")) return none;
    if (is_a_yes(value_in(entries, "UNSPIN_DISABLE"))) return none;
    enum reach reach = judge_program(program);
    preloads.are_passed_on = reach == REACHES_ITS_CHILD;
    // Root's launchers, such as gosu, may change the user.
    return reach != REACHES_NOBODY && can_load(preloads, preloads.are_passed_on && geteuid() == 0) ? preloads : none;
}

// The loader reads the last LD_PRELOAD, if there are several.
static size_t count_entries(char *const *entries, char *const **preload) {
    size_t count = 0;
    for (; entries[count]; count++)
        if (has_name(entries[count], PRELOAD)) *preload = &entries[count];
    return count;
}

static int start_with(char *const *entries, struct preloads listed, struct preloads added, child_starter *start,
                      void *request) {
    char *const *preload = NULL;
    size_t count = count_entries(entries, &preload), kept = 0;
    const char *value = preload ? *preload + sizeof PRELOAD : NULL;
    size_t size = (count + 2) * sizeof *entries + preload_size(value, listed);
    struct mapping spare, *mapping = NULL;
    if (size > MOST_STACK_BYTES && !(mapping = map_memory(size, &spare))) return start(request, entries);
    char *on_stack[mapping ? 1 : size / sizeof(char *) + 1];
    char **changed = mapping ? mapping->memory : on_stack, *text = (char *)(changed + count + 2);
    bool has_preload = write_preload(text, value, listed, added);
    for (size_t index = 0; index < count && entries[index]; index++) {
        char *entry = &entries[index] != preload ? programs_entry(entries[index]) : has_preload ? text : NULL;
        if (entry && !has_name(entry, PLACEHOLDER)) changed[kept++] = entry;
    }
    if (has_preload && !preload) changed[kept++] = text;
    changed[kept] = NULL;
    int error = start(request, changed);
    if (mapping) release(mapping);
    return error;
}

int start_child(const struct program *program, char *const *entries, child_starter *start, void *request) {
    struct preloads listed = preloads_of(entries);
    if (!entries || (!has_preloads(listed) && !has_had_defaults())) return start(request, entries);
    int saved_errno = errno;
    struct preloads added = preloads_for(program, entries, listed);
    errno = saved_errno;
    int error = start_with(entries, listed, added, start, request);
    // The arguments may fit only without us.
    return error == E2BIG && has_preloads(added) ? start_with(entries, listed, none, start, request) : error;
}
