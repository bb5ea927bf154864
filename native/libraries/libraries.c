#include "libraries/libraries.h"

const struct description *const descriptions[] = {&openblas, &blis, &ggml, NULL};

const char keeping_switch[] = "UNSPIN_KEEP_OPENBLAS";
