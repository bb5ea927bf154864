#include "libraries/libraries.h"

const struct description *const descriptions[] = {&openblas, &blis, &ggml, &onnx_runtime, NULL};

const char keeping_switch[] = "UNSPIN_KEEP_OPENBLAS";
