// Under llama.cpp, Ollama and whisper.cpp. Its barrier never ends in sleep, and an idle worker polls for millions of
// laps first. Compilers inline both, and builds are stripped, but nothing else in it pauses.
#include "libraries/libraries.h"

const struct description ggml = {
    .name = "ggml",
    .program = "ollama", // which uses its own copy where it finds no better one
    .key_routine = "ggml_graph_compute",
    .import = "pthread_create", // a build on OpenMP waits in its runtime
    .forms_at_pauses = COUNTS | BARE_PAUSES,
};
