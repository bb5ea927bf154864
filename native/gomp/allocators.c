#include "gomp/allocators.h"

_Atomic bool default_allocator_may_change;

struct inheritance {
    void (*body)(void *);
    void *data;
    const struct host *host;
    uintptr_t allocator;
};

static void run_heir(void *argument) {
    const struct inheritance *inheritance = argument;
    inheritance->host->set_default_allocator(inheritance->allocator);
    inheritance->body(inheritance->data);
}

void with_callers_allocator(void (*run)(const struct gomp_region *), const struct gomp_region *original) {
    struct gomp_region region = *original;
    const struct host *host = region.host;
    if (!host->get_default_allocator || !host->set_default_allocator) {
        run(&region);
        return;
    }
    struct inheritance inheritance = {region.body, region.data, host, host->get_default_allocator()};
    region.body = run_heir;
    region.data = &inheritance;
    run(&region);
    host->set_default_allocator(inheritance.allocator);
}
