#include "openmp/inheritance.h"

#include <string.h>

_Atomic unsigned changing_defaults;

void defaults_find(struct defaults *functions, const struct image *runtime) {
    *functions = (struct defaults){
        image_find(runtime, "omp_get_default_allocator", NULL), image_find(runtime, "omp_set_default_allocator", NULL),
        image_find(runtime, "omp_get_default_device", NULL), image_find(runtime, "omp_set_default_device", NULL)};
}

void defaults_note_import(const char *name) {
    if (strstr(name, "_set_default_allocator")) changing_defaults |= ALLOCATOR_MAY_CHANGE;
    if (strstr(name, "_set_default_device")) changing_defaults |= DEVICE_MAY_CHANGE;
}

static void take_defaults(const struct inheritance *inheritance) {
    if (inheritance->has_allocator) inheritance->functions->set_allocator(inheritance->allocator);
    if (inheritance->has_device) inheritance->functions->set_device(inheritance->device);
}

static void run_heir(void *argument) {
    const struct inheritance *inheritance = argument;
    take_defaults(inheritance);
    inheritance->body(inheritance->data);
}

void inheritance_begin(struct inheritance *inheritance, const struct defaults *functions, void (**body)(void *),
                       void **data) {
    *inheritance = (struct inheritance){
        *body, *data, functions, .has_allocator = changing_defaults & ALLOCATOR_MAY_CHANGE && functions->set_allocator,
        .has_device = changing_defaults & DEVICE_MAY_CHANGE && functions->set_device};
    if (inheritance->has_allocator) inheritance->allocator = functions->get_allocator();
    if (inheritance->has_device) inheritance->device = functions->get_device();
    *body = run_heir;
    *data = inheritance;
}

void inheritance_end(const struct inheritance *inheritance) { take_defaults(inheritance); }
