#include "gomp/adoption.h"
#include "gomp/imports.h"
#include "gomp/lookups.h"
#include "gomp/thread_state.h"
#include "loader/scope.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// Calls inside regions come first: they forward to libgomp until a region is ours, so every moment between is safe.
enum step { CHECK, REWRITE_INNER_CALLS, REWRITE_REGION_STARTS };

struct adoption {
    enum step step;
    char *report;
    size_t room;
    int objects;
    bool refused, is_last_round;
    struct target *target; // the copy that is being taken over
    bool is_kept;          // it has to keep its regions
};

static _Atomic bool begun;

bool adoption_has_begun(void) { return begun; }

__attribute__((format(printf, 2, 3))) static void add_line(struct adoption *adoption, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t length = vsnprintf(adoption->report, adoption->room, format, arguments);
    va_end(arguments);
    if (length >= adoption->room) length = adoption->room ? adoption->room - 1 : 0;
    adoption->report += length;
    adoption->room -= length;
}

static void check(struct adoption *adoption, const struct image *image) {
    bool imports_ours = false;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        imports_ours |= symbol_for(image, &import) != NULL;
        if (import_is_understood(image, &import)) continue;
        add_line(adoption, "%s imports %s, which unspin cannot take over\n", image_title(image), import.name);
        adoption->refused = true;
        return;
    }
    if (!imports_ours || adoption->is_kept || adoption->target->host.front.obstacle != PASS_BYPASSING_IMPORT) return;
    const struct image *runtime = &adoption->target->provider->image;
    const char *reason = image_is_closed(image) ? "is closed and is bound already"
                         : adoption->is_last_round && may_keep_thread_state(image) && may_have_workers(runtime)
                             ? "may have left state in threads that have started"
                             : NULL;
    if (!reason) return;
    add_line(adoption, "%s %s, so all code on %s keeps that runtime\n", image_title(image), reason,
             image_title(runtime));
    adoption->is_kept = true;
}

static void rewrite(struct adoption *adoption, const struct image *image) {
    bool imports_ours = false;
    struct import import;
    for (size_t cursor = 0; !adoption->is_kept && image_next_import(image, &cursor, &import);) {
        const struct symbol *symbol = symbol_for(image, &import);
        imports_ours |= symbol != NULL;
        if (!symbol || symbol->starts_region != (adoption->step == REWRITE_REGION_STARTS)) continue;
        adoption->is_kept = !image_rewrite_slot(image, import.slot, function_for_import(adoption->target, symbol));
        if (adoption->is_kept) add_line(adoption, "the imports of %s cannot be written\n", image_title(image));
    }
    adoption->objects += imports_ours && !adoption->is_kept && adoption->step == REWRITE_REGION_STARTS;
}

static bool visit_client(const struct image *image, void *argument) {
    struct adoption *adoption = argument;
    const struct provider *provider = adoption->target->provider;
    const struct client *client = loader_client_at(image->dynamic);
    if (client && client->provider == provider && provider->image.start != image->start)
        (adoption->step == CHECK ? check : rewrite)(adoption, image);
    return false;
}

static void take_over(struct adoption *adoption) {
    struct front *front = &adoption->target->host.front;
    if (front->obstacle != PASS_BYPASSING_IMPORT || adoption->is_kept) return;
    begun = true;
    adoption->is_kept = !redirect_lookups(adoption->target, true);
    if (adoption->is_kept)
        add_line(adoption, "the symbols of %s cannot be redirected\n", image_title(&adoption->target->provider->image));
    while (!adoption->is_kept && adoption->step++ < REWRITE_REGION_STARTS) loader_each_image(visit_client, adoption);
    if (!adoption->is_kept) front->obstacle = NO_OBSTACLE;
}

static void adopt_all(void *argument) {
    struct adoption *adoption = argument;
    // The first round only checks, so that a refusal changes nothing.
    const struct adoption start = *adoption;
    bool all_are_served = true;
    for (int round = 0; round < 2 && !adoption->refused; round++) {
        *adoption = start;
        adoption->is_last_round = round;
        add_line(adoption, "%s", "");
        for (const struct provider *provider = loader_providers(); provider; provider = provider->next) {
            if (!provider->is_served)
                add_line(adoption, "%s is LLVM's or Intel's runtime, and code that uses it keeps it\n",
                         image_title(&provider->image));
            if (!provider->is_gnu) continue;
            adoption->target = provider->data;
            adoption->step = CHECK;
            adoption->is_kept = false;
            loader_each_image(visit_client, adoption);
            if (!round) continue;
            take_over(adoption);
            all_are_served &= adoption->target->host.front.obstacle == NO_OBSTACLE;
        }
    }
    const struct provider *first = loader_providers();
    if (first && all_are_served && adoption->objects)
        process_state = first->next || !first->is_gnu ? SEVERAL_RUNTIMES : ONE_RUNTIME;
}

int unspin_enable(char *report, size_t size) {
    struct adoption adoption = {.report = report, .room = size};
    loader_refresh();
    if (unspin_is_disabled() || !loader_hears_of_loads()) {
        add_line(&adoption, "%s\n",
                 loader_hears_of_loads() ? "UNSPIN_DISABLE is set" : "library loads cannot be followed");
        return -1;
    }
    with_objects_held(adopt_all, &adoption);
    return adoption.refused ? -1 : adoption.objects;
}
