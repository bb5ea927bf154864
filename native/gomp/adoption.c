#include "gomp/adoption.h"
#include "gomp/dispatch.h"
#include "gomp/imports.h"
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
    bool refused;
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

static void take_step(struct adoption *adoption, const struct image *image) {
    const char *file = image->path[0] ? image_file_name(image) : "the program";
    bool imports_ours = false;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        const struct symbol *symbol = symbol_for(image, &import);
        imports_ours |= symbol != NULL;
        bool is_due = symbol && adoption->step == (symbol->starts_region ? REWRITE_REGION_STARTS : REWRITE_INNER_CALLS);
        if (is_due ? !image_rewrite_slot(image, import.slot, symbol->ours) : !import_is_understood(image, &import)) {
            add_line(adoption, "%s imports %s, which unspin cannot take over\n", file, import.name);
            adoption->refused = true;
            return;
        }
    }
    adoption->objects += imports_ours && adoption->step == CHECK;
}

static int visit_object(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct adoption *adoption = argument;
    struct image image;
    const struct client *client = image_open(&image, info) ? loader_client_at(image.dynamic) : NULL;
    if (!client || !client->provider) return 0;
    bool is_runtime = client->provider->image.start == image.start;
    if (client->provider->is_gnu && !is_runtime) take_step(adoption, &image);
    if (!client->provider->is_served && is_runtime && adoption->step == CHECK)
        add_line(adoption, "%s is LLVM's or Intel's runtime, and code that uses it keeps it\n",
                 image_file_name(&image));
    return 0;
}

int unspin_enable(char *report, size_t size) {
    struct adoption adoption = {CHECK, report, size, 0, false};
    add_line(&adoption, "%s", "");
    loader_refresh();
    if (process_obstacle == PASS_DISABLED || !loader_hears_of_loads()) {
        add_line(&adoption, "%s\n",
                 loader_hears_of_loads() ? "UNSPIN_DISABLE is set" : "library loads cannot be followed");
        return -1;
    }
    for (; adoption.step <= REWRITE_REGION_STARTS; adoption.step++) {
        dl_iterate_phdr(visit_object, &adoption);
        if (adoption.refused) return -1;
        begun = true;
    }
    enum counter lifted = PASS_BYPASSING_IMPORT;
    if (atomic_compare_exchange_strong(&process_obstacle, &lifted, NO_OBSTACLE))
        process_state = loader_providers()->next ? SEVERAL_RUNTIMES : ONE_RUNTIME;
    return adoption.objects;
}

// Stops at our own library, or with -1 at an earlier object that defines one of our symbols.
static int find_first_definition(struct dl_phdr_info *info, size_t size, void *has_version) {
    (void)size;
    struct image image;
    if (!image_open(&image, info)) return 0;
    if ((uintptr_t)first_symbol >= image.start && (uintptr_t)first_symbol < image.end) return 1;
    for (const struct symbol *symbol = first_symbol; symbol < symbols_end; symbol++)
        if (image_find(&image, symbol->name, has_version ? symbol->version : NULL)) return -1;
    return 0;
}

// Another preload that intercepts these calls has the first say.
static bool we_come_first(bool has_version) {
    static int precedence[2];
    int *known = &precedence[has_version];
    if (!*known) *known = dl_iterate_phdr(find_first_definition, has_version ? known : NULL);
    return *known > 0;
}

static void settle_imports(const struct image *image, const struct provider *provider) {
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        if (!is_openmp_symbol(import.name) || (uintptr_t)import.slot % sizeof(void *)) continue;
        const char *version = image_import_version(image, &import);
        const struct symbol *symbol = symbol_for(image, &import);
        bool is_unbound = import.may_be_lazy && (uintptr_t)*import.slot - image->start < image->end - image->start;
        // An import without a version cannot see our exports. MKL's GNU layer has only such.
        bool is_due = version ? is_unbound && loader_is_past_start_up()
                              : (is_unbound && !import.weak) || provider_at(*import.slot) == provider;
        if (!is_due || !we_come_first(version)) continue;
        // Such an import takes a function's first version, if that is libgomp's first of all.
        void *function =
            symbol ? symbol->ours : image_find(&provider->image, import.name, version ? version : "OMP_1.0");
        if (!function && !version) function = image_find(&provider->image, import.name, NULL);
        if (function) image_rewrite_slot(image, import.slot, function);
    }
}

void adopt_new_client(const struct image *image, const struct provider *provider) {
    if (!provider || !provider->is_gnu || provider->image.start == image->start) return;
    if (!begun) {
        if (process_obstacle != PASS_DISABLED) settle_imports(image, provider);
        return;
    }
    // Whatever is left bound to libgomp is found by the check that follows.
    struct adoption adoption = {.step = REWRITE_INNER_CALLS};
    for (; adoption.step <= REWRITE_REGION_STARTS && !adoption.refused; adoption.step++) take_step(&adoption, image);
}
