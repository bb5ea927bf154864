#include "openmp/allocators.h"

#include <string.h>

_Atomic bool default_allocator_may_change;

void default_allocator_find(struct default_allocator *functions, const struct image *runtime) {
    *functions = (struct default_allocator){image_find(runtime, "omp_get_default_allocator", NULL),
                                            image_find(runtime, "omp_set_default_allocator", NULL)};
}

void default_allocator_note_import(const char *name) {
    if (name[0] == 'o' && strstr(name, "omp_set_default_allocator")) default_allocator_may_change = true;
}

static void run_heir(void *argument) {
    const struct inheritance *inheritance = argument;
    inheritance->functions->set(inheritance->allocator);
    inheritance->body(inheritance->data);
}

void inheritance_begin(struct inheritance *inheritance, const struct default_allocator *functions,
                       void (**body)(void *), void **data) {
    *inheritance = (struct inheritance){*body, *data, functions, functions->get()};
    *body = run_heir;
    *data = inheritance;
}

void inheritance_end(const struct inheritance *inheritance) { inheritance->functions->set(inheritance->allocator); }
