#include "observer/python_line.h"
#include "base/tables.h"
#include "observer/slot.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/types.h>

#define MAX_FRAMES 400
#define MAX_FILE_NAME 512

typedef void *object;

// src/unspin/catalog/cpython.py explains these offsets.
static const struct frame_layout {
    const char *version;
    int top, top_within, code, previous;
} layouts[] = {CPYTHON_FRAME_LAYOUTS};
static const struct frame_layout *frames;

static struct {
    int (*is_initialized)(void);
    object (*running_thread)(void);
    object (*this_thread)(void);
    object (*top_frame)(object thread);
    object (*frame_below)(object frame);
    object (*code_of)(object frame);
    int (*line_of)(object frame);
    object (*attribute)(object owner, const char *name);
    const char *(*utf8)(object string);
    void (*release)(object reference);
    void (*take_error)(object *type, object *value, object *traceback);
    void (*restore_error)(object type, object value, object traceback);
    int (*disable_collector)(void);
    int (*enable_collector)(void);
    const char *(*version)(void);
    char *code_type;
    int (*line_at)(object code, int offset);
    ssize_t (*length)(object string);
    uint32_t (*character)(object string, ssize_t index);
} python;
static _Atomic bool has_python;

static void *look_up(const char *name) {
    void *address = dlsym(RTLD_DEFAULT, name);
    if (!address) dlerror();
    return address;
}

#define FIND(field, name) (python.field = look_up(name))

static const struct frame_layout *find_frame_layout(void) {
    // Free-threaded and debugging builds have other layouts.
    if (look_up("_Py_DecRefShared") || look_up("_Py_NegativeRefcount") || !FIND(version, "Py_GetVersion") ||
        !FIND(code_type, "PyCode_Type") || !FIND(line_at, "PyCode_Addr2Line") || !FIND(length, "PyUnicode_GetLength") ||
        !FIND(character, "PyUnicode_ReadChar"))
        return NULL;
    for (const struct frame_layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++)
        if (strncmp(python.version(), layout->version, strlen(layout->version)) == 0) return layout;
    return NULL;
}

void find_python(void) {
    frames = find_frame_layout();
    has_python =
        FIND(is_initialized, "Py_IsInitialized") &&
        (FIND(running_thread, "PyThreadState_GetUnchecked") || FIND(running_thread, "_PyThreadState_UncheckedGet")) &&
        FIND(this_thread, "PyGILState_GetThisThreadState") && FIND(top_frame, "PyThreadState_GetFrame") &&
        FIND(frame_below, "PyFrame_GetBack") && FIND(code_of, "PyFrame_GetCode") &&
        FIND(line_of, "PyFrame_GetLineNumber") && FIND(attribute, "PyObject_GetAttrString") &&
        FIND(utf8, "PyUnicode_AsUTF8") && FIND(release, "Py_DecRef") && FIND(take_error, "PyErr_Fetch") &&
        FIND(restore_error, "PyErr_Restore") && FIND(disable_collector, "PyGC_Disable") &&
        FIND(enable_collector, "PyGC_Enable");
}

static bool is_in_a_package(const char *file) {
    return strstr(file, "/site-packages/") || strstr(file, "/dist-packages/");
}

static bool is_pythons_own(const char *file) {
    return strncmp(file, "<frozen ", 8) == 0 || strstr(file, "/lib/python3") || strstr(file, "/lib64/python3") ||
           strcmp(file, "<shim>") == 0;
}

// The same few files come again and again, and a slot's room is small.
static text save_file_name(struct shared_slot *slot, const char *file) {
    static _Atomic text recent[16];
    static _Atomic unsigned next;
    for (size_t index = 0; index < COUNT_OF(recent); index++) {
        text found = recent[index];
        if (found && strncmp(slot->texts + found, file, MAX_FILE_NAME) == 0) return found;
    }
    text saved = save_text(slot, file, MAX_FILE_NAME);
    recent[next++ % COUNT_OF(recent)] = saved;
    return saved;
}

// True once the user's own line is found.
static bool note_line(struct shared_slot *slot, struct shared_place *place, const char *file, int line) {
    if (!is_in_a_package(file) && !is_pythons_own(file)) {
        place->user_file = save_file_name(slot, file);
        place->user_line = line > 0 ? line : 0;
        return true;
    }
    if (is_in_a_package(file) && !place->package_file) {
        place->package_file = save_file_name(slot, file);
        place->package_line = line > 0 ? line : 0;
    }
    return false;
}

static bool note_frame(struct shared_slot *slot, struct shared_place *place, object frame) {
    object code = python.code_of(frame), name = python.attribute(code, "co_filename");
    const char *file = name ? python.utf8(name) : NULL;
    bool is_last = !file || note_line(slot, place, file, python.line_of(frame));
    python.release(name);
    python.release(code);
    return is_last;
}

static void ask_interpreter(struct shared_slot *slot, struct shared_place *place, object thread) {
    // Frame objects are made on demand, and a collection set off by that would run the program's finalizers here.
    bool was_collecting = python.disable_collector();
    object type, value, traceback;
    python.take_error(&type, &value, &traceback);
    object frame = python.top_frame(thread);
    for (int depth = 0; frame && depth < MAX_FRAMES && !note_frame(slot, place, frame); depth++) {
        object below = python.frame_below(frame);
        python.release(frame);
        frame = below;
    }
    python.release(frame);
    python.restore_error(type, value, traceback);
    if (was_collecting) python.enable_collector();
}

static char *field(const void *structure, size_t offset) { return *(char **)((char *)structure + offset); }

static void copy_as_utf8(object string, char *to, size_t size) {
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    for (ssize_t index = 0, length = python.length(string); index < length && size > 4; index++) {
        uint32_t point = python.character(string, index);
        int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        size -= more + 1;
        *to++ = leads[more] | point >> 6 * more;
        while (more--) *to++ = 0x80 | (point >> 6 * more & 0x3f);
    }
    *to = '\0';
}

// A thread's own frames stand still while it is in native code, and these calls only read.
static void read_frames(struct shared_slot *slot, struct shared_place *place, object thread) {
    const char *frame = field(thread, frames->top);
    if (frame && frames->top_within >= 0) frame = field(frame, frames->top_within);
    for (int depth = 0; frame && depth < MAX_FRAMES; depth++, frame = field(frame, frames->previous)) {
        char *code = (char *)((uintptr_t)field(frame, frames->code) & ~CPYTHON_CODE_TAGS), file[MAX_FILE_NAME];
        if (!code || field(code, CPYTHON_OBJECT_TYPE) != python.code_type) continue;
        copy_as_utf8(field(code, CPYTHON_CODE_FILE_NAME), file, sizeof file);
        const char *instructions = code + (size_t)field(python.code_type, CPYTHON_TYPE_SIZE);
        if (note_line(slot, place, file, python.line_at(code, field(frame, CPYTHON_FRAME_INSTRUCTION) - instructions)))
            return;
    }
}

static object own_thread(void) { return has_python && python.is_initialized() ? python.this_thread() : NULL; }

void read_python_line(struct shared_slot *slot, struct shared_place *place) {
    object thread = frames ? own_thread() : NULL;
    struct shared_place found = {0};
    if (thread) read_frames(slot, &found, thread);
    if (found.user_file || found.package_file) *place = found;
}

void note_python_line(struct shared_slot *slot, struct shared_place *place) {
    object thread = frames ? NULL : own_thread();
    if (thread && thread == python.running_thread())
        ask_interpreter(slot, place, thread);
    else
        read_python_line(slot, place);
}
