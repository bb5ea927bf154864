// Reaching a thread-local of a dlopened library may allocate, and so overwrite the vector registers, which a quick turn
// does not save. It finds the state through a key instead: pthread_getspecific only follows a few pointers.
#include "base/thread_local.h"
#include "spin/copies.h"
#include "spin/gate.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

pthread_key_t turn_key = PTHREAD_KEYS_MAX; // while it is invalid, every turn is a full one

static THREAD_LOCAL struct own {
    struct turn_state state;
    void *block; // of this thread's thread-locals, if we mapped it
} own;

#ifdef unspin_observer_EXPORTS

// Its thread-locals are static.
static void *map_block(const struct copy *copy) { return (void)copy, NULL; }
static void (*const end_thread)(void *) = NULL;

#else

extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

static const Elf64_Phdr *block_segment(void) {
    const Elf64_Phdr *segment = (const void *)((uintptr_t)&__ehdr_start + __ehdr_start.e_phoff);
    while (segment->p_type != PT_TLS) segment++;
    return segment;
}

// The loader would take the block from malloc, which reserves 64 MB for each new thread that calls it. A pool's
// workers may never do, and a limit on the address space may count on that. A guarded copy's callers have a block
// already.
static void *map_block(const struct copy *copy) {
    if (!copy->has_own_pool || !copy->has_detours || turn_key == PTHREAD_KEYS_MAX || !thread_locals_swap(NULL, NULL))
        return NULL;
    const Elf64_Phdr *segment = block_segment();
    void *block = mmap(NULL, segment->p_memsz, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) return NULL;
    memcpy(block, (const void *)((uintptr_t)&__ehdr_start + segment->p_vaddr), segment->p_filesz);
    if (thread_locals_swap(NULL, block)) return block;
    munmap(block, segment->p_memsz);
    return NULL;
}

static void end_thread(void *ending) {
    void *block = ((struct own *)ending)->block;
    if (block) thread_locals_swap(NULL, block); // the C library may have cleared that key already
    on_waiters_end();
    if (!block) return;
    thread_locals_swap(block, NULL);
    munmap(block, block_segment()->p_memsz);
}

#endif

static void create_key(void) {
    pthread_key_create(&turn_key, end_thread);
    // The process's first use of our thread-locals takes a lock of the loader's, which a worker must not wait for.
    pthread_setspecific(turn_key, &own);
}

// As early as can be, since a thread calls malloc to set any key but the first 32.
__attribute__((constructor)) void prepare_turn_states(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
}

// Apart, so that the compiler looks for no thread-local before the block is there.
__attribute__((noinline)) static struct turn_state *first_state(void *block) {
    if (block) own.block = block;
    pthread_setspecific(turn_key, &own);
    return &own.state;
}

bool take_full_turn(unsigned turn) {
    struct turn_state *state = pthread_getspecific(turn_key);
    if (!state) state = first_state(map_block(&copies[turn >> TURN_COPY_SHIFT]));
    state->seen |= turn;
    turn_taker *take_turn = copies[turn >> TURN_COPY_SHIFT].take_turn;
    return (take_turn ? take_turn : on_spin_turn)(turn, state);
}
