// Under llama.cpp, Ollama and whisper.cpp. Its barrier never ends in sleep, and an idle worker polls for millions of
// laps first. Compilers inline both, and builds are stripped, but nothing else in it pauses.
#include "libraries/libraries.h"

static const struct routine routines[] = {
    {"ggml_graph_compute", NEVER_WAITS, .role = COMPUTES_GRAPH},
    {"ggml_compute_forward_custom", NEVER_WAITS, .role = CALLS_PROGRAM},
    {"ggml_compute_forward_map_custom[123]", NEVER_WAITS, .role = CALLS_PROGRAM},
    {0},
};

const struct description ggml = {
    .name = "ggml",
    .program = "ollama", // which uses its own copy where it finds no better one
    .key_routine = "ggml_graph_compute",
    .import = "pthread_create", // a build on OpenMP waits in its runtime
    .forms_at_pauses = COUNTS | BARE_PAUSES,
    .routines = routines,
    .needed_roles = COMPUTES_GRAPH | CALLS_PROGRAM,
    .key_role = COMPUTES_GRAPH,
};
