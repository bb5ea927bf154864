#include "handover/handover.h"
#include "handover/libc.h"
#include "handover/preloads.h"
#include "handover/programs.h"
#include "handover/python.h"
#include "handover/variables.h"
#include "loader/objects.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

// Where the kernel left the number of arguments, which the arguments follow. Constructors would be told too late.
extern void *__libc_stack_end;

char *const *starting_arguments(void) {
    char *const *arguments = (char *const *)__libc_stack_end + 1;
    return arguments[0] == program_invocation_name ? arguments : NULL;
}

__attribute__((constructor)) void begin_hand_over(void) {
    static bool has_begun;
    if (has_begun) return;
    has_begun = true;
    int saved_errno = errno;
    find_libc_functions();
    if (we_were_preloaded()) {
        note_python_flags(starting_arguments());
        if (sends_a_program(starting_arguments()) || starts_itself_unseen(starting_arguments())) {
            pass_on_preloads();
        } else if (!sends_a_script(starting_arguments())) {
            take_back_preloads();
        }
    }
    errno = saved_errno;
}

// Python's setproctitle, which gunicorn and Celery use.
static void keep_defaults_in(const struct image *image) {
    if (!strstr(image_file_name(image), "setproctitle")) return;
    image_rewrite_import(image, "strdup", copy_unless_default);
    image_rewrite_import(image, "__strdup", copy_unless_default);
}

void hand_over_through(const struct image *image) {
    keep_defaults_in(image);
    redirect_starts_of(image);
    offer_start_up_to(image);
}
