#include "observer/python_line.h"
#include "observer/slot.h"

#include <dlfcn.h>
#include <string.h>

#define MAX_FRAMES 400
#define MAX_FILE_NAME 512

typedef void *object;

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
} python;
static _Atomic bool has_python;

static void *look_up(const char *name) {
    void *address = dlsym(RTLD_DEFAULT, name);
    if (!address) dlerror();
    return address;
}

#define FIND(field, name) (python.field = look_up(name))

void find_python(void) {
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

static bool is_in_standard_library(const char *file) {
    return strncmp(file, "<frozen ", 8) == 0 || strstr(file, "/lib/python3") || strstr(file, "/lib64/python3");
}

// True once the user's own line is found.
static bool note_frame(struct shared_slot *slot, struct shared_event *event, object frame) {
    object code = python.code_of(frame), name = python.attribute(code, "co_filename");
    const char *file = name ? python.utf8(name) : NULL;
    int line = python.line_of(frame);
    bool is_users = file && !is_in_a_package(file) && !is_in_standard_library(file);
    if (is_users) {
        event->user_file = save_text(slot, file, MAX_FILE_NAME);
        event->user_line = line > 0 ? line : 0;
    } else if (file && is_in_a_package(file) && !event->package_file) {
        event->package_file = save_text(slot, file, MAX_FILE_NAME);
        event->package_line = line > 0 ? line : 0;
    }
    python.release(name);
    python.release(code);
    return is_users || !file;
}

void note_python_line(struct shared_slot *slot, struct shared_event *event) {
    if (!has_python || !python.is_initialized()) return;
    object thread = python.running_thread();
    if (!thread || thread != python.this_thread()) return;
    // Frame objects are made on demand, and a collection set off by that would run the program's finalizers here.
    bool was_collecting = python.disable_collector();
    object type, value, traceback;
    python.take_error(&type, &value, &traceback);
    object frame = python.top_frame(thread);
    for (int depth = 0; frame && depth < MAX_FRAMES && !note_frame(slot, event, frame); depth++) {
        object below = python.frame_below(frame);
        python.release(frame);
        frame = below;
    }
    python.release(frame);
    python.restore_error(type, value, traceback);
    if (was_collecting) python.enable_collector();
}
