// The hand-over alone, for a config that chooses another runtime than ours. It hears of no loads, so that nothing
// stands between the program and that runtime.
#include "handover/handover.h"
#include "handover/variables.h"
#include "loader/objects.h"
#include "loader/sanitizer.h"

EXPORT const char *unspin_get_default(const char *name);
EXPORT void unspin_add_default(const char *name, const char *value);

const char *unspin_get_default(const char *name) { return get_default(name); }

void unspin_add_default(const char *name, const char *value) { add_default(name, value); }

static bool visit(const struct image *image, void *unused) {
    (void)unused;
    hand_over_through(image);
    return false;
}

__attribute__((constructor)) static void start_relay(void) {
    finish_sanitizer_check();
    begin_hand_over();
    if (!unspin_is_disabled()) loader_each_image(visit, NULL);
}
