// Its workers take tasks and steal them between pauses, so their loop is no pure wait, and it exports no name for it.
#include "base/tables.h"
#include "libraries/libraries.h"

const struct description onnx_runtime = {
    .name = "onnxruntime",
    .file_names = (const char *const[]){ONNXRUNTIME_FILES, NULL},
    .forms_at_pauses = BARE_PAUSES,
};
