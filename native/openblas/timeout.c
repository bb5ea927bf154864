#include "openblas/timeout.h"
#include "base/tables.h"
#include "handover/variables.h"
#include "libraries/libraries.h"
#include "sizing/budget.h"

#include <string.h>

static const struct { const char *name, *old_name; } timeout = {OPENBLAS_TIMEOUTS};

void lend_timeout_to(const void *starting) {
    static bool is_lent;
    if (is_lent) withdraw_default(timeout.name);
    is_lent = is_in_openblas(starting) && !get_variable(timeout.name) && !get_variable(timeout.old_name);
    if (is_lent) add_default(timeout.name, OPENBLAS_SHORT_TIMEOUT);
}

bool user_chose_timeout(void) {
    if (!count_in(timeout.name) || get_default(timeout.name)) return count_in(timeout.old_name);
    return strcmp(get_variable(timeout.name), OPENBLAS_SHORT_TIMEOUT) || !is_exported(timeout.name);
}
