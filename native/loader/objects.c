#include "loader/objects.h"
#include "loader/elf_file.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <string.h>

#if defined(__x86_64__)
__asm__(".symver dladdr1,dladdr1@GLIBC_2.3.3\n .symver dlinfo,dlinfo@GLIBC_2.3.3");
#else
USE_FIRST_VERSION(dladdr1);
USE_FIRST_VERSION(dlinfo);
#endif

#define ASK_FOR_HEADERS 11 // RTLD_DI_PHDR, since glibc 2.36

#ifdef unspin_observer_EXPORTS
#define HOLDER "unspin_observer_holds_objects"
#elif defined(unspin_relay_EXPORTS)
#define HOLDER "unspin_relay_holds_objects"
#else
#define HOLDER "unspin_holds_objects"
#endif

extern const char __ehdr_start[] __attribute__((visibility("hidden"))), _end[] __attribute__((visibility("hidden")));

// glibc's struct dl_find_object, which older headers lack.
struct found_object {
    unsigned long long flags;
    void *start, *end;
    struct link_map *object;
    unsigned long long rest[12];
};

static int (*_Atomic find_object)(const void *, struct found_object *);

struct request {
    void (*action)(void *);
    void *argument;
};

static THREAD_LOCAL const struct request *pending;
// Shows ThreadSanitizer the order that the loader's lock gives.
static _Atomic unsigned turns;

static void serve_pending(void) {
    const struct request *request = pending;
    if (!request) return;
    pending = NULL;
    turns++;
    request->action(request->argument);
    turns++;
}

// dlsym calls the resolver of an indirect function under the lock, which has no other public way in.
__attribute__((used)) static void (*resolve_holder(void))(void) {
    serve_pending();
    return serve_pending;
}

EXPORT void holder(void) __asm__(HOLDER) __attribute__((ifunc("resolve_holder")));

void with_objects_held(void (*action)(void *), void *argument) {
    const struct request request = {action, argument}, *outer = pending;
    pending = &request;
    if (!dlsym(RTLD_DEFAULT, HOLDER)) dlerror();
    serve_pending(); // if another copy of this library answered
    pending = outer;
}

struct link_map *own_object(void) {
    static struct link_map *own;
    for (struct link_map *object = _r_debug.r_map; !own; object = object->l_next) {
        if (!object) return object_at(__ehdr_start); // in a namespace of dlmopen's
        if (object->l_ld == _DYNAMIC) own = object;
    }
    return own;
}

static bool locate(const void *address, struct found_object *found) {
    static _Atomic bool has_asked;
    if (!has_asked) {
        find_object = dlvsym(RTLD_DEFAULT, "_dl_find_object", "GLIBC_2.35");
        if (!find_object) dlerror();
        has_asked = true;
    }
    if (find_object) return find_object(address, found) == 0;
    Dl_info info;
    if (!dladdr1(address, &info, (void **)&found->object, RTLD_DL_LINKMAP)) return false;
    found->start = info.dli_fbase;
    return true;
}

struct link_map *object_at(const void *address) {
    struct found_object found;
    return locate(address, &found) ? found.object : NULL;
}

bool objects_are_found_freely(void) { return find_object; }

static int take_if_wanted(struct dl_phdr_info *each, size_t size, void *argument) {
    (void)size;
    struct dl_phdr_info *wanted = argument;
    if (each->dlpi_name != wanted->dlpi_name || each->dlpi_addr != wanted->dlpi_addr) return 0;
    wanted->dlpi_phdr = each->dlpi_phdr;
    wanted->dlpi_phnum = each->dlpi_phnum;
    return 1;
}

static void find_headers(struct link_map *object, struct dl_phdr_info *info) {
    static bool is_too_old;
    int count = is_too_old ? -1 : dlinfo(object, ASK_FOR_HEADERS, &info->dlpi_phdr);
    if (count > 0) {
        info->dlpi_phnum = count;
        return;
    }
    if (count < 0 && !is_too_old) dlerror();
    is_too_old = count < 0;
    struct found_object found;
    struct elf_file file;
    // Tools such as patchelf move them, and then only the loader knows where they lie.
    if (object->l_ld && locate(object->l_ld, &found) && found.start &&
        elf_from_memory(&file, found.start, sizeof file.header) != NOT_ELF &&
        file.header.e_phoff == sizeof file.header) {
        info->dlpi_phdr = (const Elf64_Phdr *)(file.bytes + file.header.e_phoff);
        info->dlpi_phnum = file.header.e_phnum;
    } else {
        dl_iterate_phdr(take_if_wanted, info);
    }
}

bool image_of(struct link_map *object, struct image *image) {
    struct dl_phdr_info info = {.dlpi_addr = object->l_addr, .dlpi_name = object->l_name};
    find_headers(object, &info);
    return image_open(image, &info);
}

static bool is_before_us(const void *dynamic) {
    for (const struct link_map *object = own_object()->l_prev; object; object = object->l_prev)
        if (object->l_ld == dynamic) return true;
    return false;
}

bool came_before_us(const struct image *image) { return is_before_us(image->dynamic); }

bool we_were_preloaded(void) {
    const struct link_map *libc = object_at(gnu_get_libc_version());
    return libc && !is_before_us(libc->l_ld);
}

struct visits {
    bool (*visit)(const struct image *, void *);
    void *argument;
    bool has_stopped;
};

static void visit_all(void *argument) {
    struct visits *visits = argument;
    struct link_map *object = own_object();
    while (object->l_prev) object = object->l_prev;
    for (struct image image; object && !visits->has_stopped; object = object->l_next)
        visits->has_stopped = image_of(object, &image) && visits->visit(&image, visits->argument);
}

bool loader_each_image(bool (*visit)(const struct image *, void *), void *argument) {
    struct visits visits = {visit, argument, false};
    with_objects_held(visit_all, &visits);
    return visits.has_stopped;
}

bool is_in_unspin(const void *address) { return (const char *)address >= __ehdr_start && (const char *)address < _end; }
