#include "loader/sanitizer.h"
#include "base/system.h"

#include <link.h>

// For code that runs during relocation, when no other library's function may be called.
#define BEFORE_START_UP __attribute__((no_sanitize("address", "thread", "undefined")))

extern void __asan_init(void) __attribute__((weak));

static struct link_map *nameless;
static char *own_name;

BEFORE_START_UP static bool contains(const char *text, const char *part) {
    for (; *text; text++)
        for (size_t i = 0; text[i] == part[i];)
            if (!part[++i]) return true;
    return false;
}

BEFORE_START_UP static bool is_followed_by_sanitizer(const struct link_map *object) {
    // Both of our libraries may be preloaded, and the later one is relocated first.
    do object = object->l_next;
    while (object && !object->l_name[0]);
    return object && (contains(object->l_name, "libasan.so") || contains(object->l_name, "libclang_rt.asan"));
}

static void restore_name(void) {
    if (!nameless) return;
    if (__asan_init) __asan_init(); // an uninstrumented program has not started it yet
    nameless->l_name = own_name;
    nameless = NULL;
}

// The sanitizer starts before every constructor. Only the resolver of an indirect function runs sooner.
BEFORE_START_UP __attribute__((used)) static void (*hide_name(void))(void) {
    struct link_map *self = _r_debug.r_map;
    while (self && self->l_ld != _DYNAMIC) self = self->l_next;
    if (self && !nameless && is_followed_by_sanitizer(self)) {
        nameless = self;
        own_name = self->l_name;
        self->l_name = "";
    }
    return restore_name;
}

static void restore_hidden_name(void) __attribute__((ifunc("hide_name")));

__attribute__((constructor)) void finish_sanitizer_check(void) { restore_hidden_name(); }
