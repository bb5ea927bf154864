// Puts variable writes, mask changes and forks on the timeline.
#include "observer/hooks.h"
#include "observer/libraries.h"
#include "observer/python_line.h"
#include "observer/slot.h"
#include "observer/threads.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#define MAX_SETTING_LENGTH 200

void *next_definition(const char *name) {
    void *address = dlsym(RTLD_NEXT, name);
    if (!address) fatal("the observer found no %s to call", name);
    return address;
}

static struct shared_event *begin_event_from(struct shared_slot *slot, enum event_kind kind, const void *caller) {
    struct shared_event *event = begin_event(slot, kind);
    if (!event) return NULL;
    int saved_errno = errno;
    event->library = publish_library(slot, library_at(caller));
    note_python_line(slot, &event->place);
    errno = saved_errno;
    return event;
}

void note_variable(const char *name, const char *value, const void *caller) {
    size_t length = strcspn(name, "=");
    if (length > MAX_SETTING_LENGTH || !is_variable_of_interest(name, length)) return;
    struct shared_slot *slot = claim_slot();
    struct shared_event *event = begin_event_from(slot, EVENT_VARIABLE, caller);
    if (!event) return;
    event->name = save_text(slot, name, length);
    event->has_value = value != NULL;
    event->value = value ? save_text(slot, value, MAX_SETTING_LENGTH) : 0;
    publish_event(event, EVENT_VARIABLE);
}

void note_mask(bool is_own, size_t size, const cpu_set_t *mask, const void *caller) {
    struct shared_slot *slot = claim_slot();
    struct shared_event *event = begin_event_from(slot, EVENT_MASK, caller);
    if (!event) return;
    // The kernel drops the CPUs that the process may not use, so ask it where we can.
    cpu_mask granted;
    event->number = is_own && get_affinity(&granted) ? mask_count(&granted) : (unsigned)CPU_COUNT_S(size, mask);
    event->has_value = true;
    event->value = save_text(slot, is_own ? "self" : "other", MAX_SETTING_LENGTH);
    publish_event(event, EVENT_MASK);
}

pid_t fork_observed(pid_t (*real_fork)(void)) {
    // A process that has done nothing about threads, such as a shell, needs no slot for its forks.
    struct shared_event *event = begin_event_from(current_slot(), EVENT_FORK, NULL);
    pid_t child = real_fork();
    if (child > 0) note_threads_left_behind();
    if (event && child > 0) {
        event->number = child;
        publish_event(event, EVENT_FORK);
    }
    return child;
}
