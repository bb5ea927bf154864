// Reaching a thread-local of a dlopened library may allocate, and so overwrite the vector registers, which a quick turn
// does not save. It finds the state through a key instead: pthread_getspecific only follows a few pointers.
#include "spin/gate.h"

#include <limits.h>
#include <pthread.h>

pthread_key_t turn_key = PTHREAD_KEYS_MAX; // while it is invalid, every turn is a full one

static THREAD_LOCAL struct turn_state state;

static void create_key(void) {
    pthread_key_create(&turn_key, NULL);
    // The process's first use of our thread-locals takes a lock of the loader's, which a worker must not wait for.
    pthread_setspecific(turn_key, &state);
}

void prepare_turn_states(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
}

bool take_full_turn(unsigned turn) {
    struct turn_state *own = pthread_getspecific(turn_key);
    if (!own) pthread_setspecific(turn_key, own = &state);
    own->seen |= turn;
    return on_spin_turn(turn, own);
}
