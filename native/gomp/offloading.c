// The entry points of target constructs, and of the other device calls that can depend on tasks.
//
// libgomp does the work. Inside our teams it cannot see the tasks, so the call is made from one of ours.
#include "gcc/tasks.h"
#include "gomp/leagues.h"

#define NOWAIT 1
#define MAP_FIRSTPRIVATE 12
#define VALUE_FOLLOWS 0x80 // in a target's list of arguments

#define MAPS size_t count, void **addresses, size_t *sizes, unsigned short *kinds

// A target, or with no body a movement of data.
struct offload {
    void *theirs;
    int device;
    void (*body)(void *);
    size_t count;
    void **addresses;
    size_t *sizes;
    unsigned short *kinds;
    unsigned flags;
    void **arguments;
};

// Run on the host, a target starts as a new program's first thread would, in no team.
#define OUTSIDE_TEAMS(call)                                                                                            \
    do {                                                                                                               \
        struct member *hidden = current_member;                                                                        \
        current_member = NULL;                                                                                         \
        call;                                                                                                          \
        current_member = hidden;                                                                                       \
    } while (0)

static void run_offload(void *argument) {
    const struct offload *it = argument;
    void (*run_target)(int, void (*)(void *), MAPS, unsigned, void **, void **) = it->theirs;
    void (*move_data)(int, MAPS, unsigned, void **) = it->theirs;
    unsigned flags = it->flags & ~NOWAIT;
    if (it->body)
        OUTSIDE_TEAMS(run_target(it->device, it->body, it->count, it->addresses, it->sizes, it->kinds, flags, NULL,
                                 it->arguments));
    else
        move_data(it->device, it->count, it->addresses, it->sizes, it->kinds, flags, NULL);
}

// Lays out copies one after another. Starting from a null `memory`, it only measures them.
struct packer {
    char *memory;
    size_t used;
};

static void *pack(struct packer *packer, const void *from, size_t size, size_t alignment) {
    if (!from) return NULL;
    size_t padding = packer->memory ? -((uintptr_t)packer->memory + packer->used) & (alignment - 1) : alignment;
    packer->used += padding + size;
    return packer->memory ? memcpy(packer->memory + packer->used - size, from, size) : NULL;
}

// A deferred construct outlives its caller's arrays and firstprivate variables.
static size_t pack_offload(void *memory, const struct offload *from) {
    struct packer packer = {memory, 0};
    struct offload *packed = pack(&packer, from, sizeof *from, sizeof(void *)), copy = *from;
    size_t length = 0;
    while (from->arguments && from->arguments[length])
        length += (uintptr_t)from->arguments[length] & VALUE_FOLLOWS ? 2 : 1;
    copy.arguments = pack(&packer, from->arguments, (length + 1) * sizeof(void *), sizeof(void *));
    copy.addresses = pack(&packer, from->addresses, from->count * sizeof(void *), sizeof(void *));
    copy.sizes = pack(&packer, from->sizes, from->count * sizeof(size_t), sizeof(size_t));
    copy.kinds = pack(&packer, from->kinds, from->count * sizeof(short), sizeof(short));
    for (size_t i = 0; i < from->count; i++) {
        if ((from->kinds[i] & 0xff) != MAP_FIRSTPRIVATE) continue;
        void *value = pack(&packer, from->addresses[i], from->sizes[i], (size_t)1 << (from->kinds[i] >> 8));
        if (packed) copy.addresses[i] = value;
    }
    if (packed) *packed = copy;
    return packer.used;
}

static void copy_offload(void *to, void *from) { pack_offload(to, from); }

static void submit(struct member *member, struct offload construct, void **depend) {
    if (!(construct.flags & NOWAIT)) {
        if (depend) gcc_empty_task(member, depend, false);
        run_offload(&construct);
        return;
    }
    struct task_request request = {run_offload,    &construct,       copy_offload, pack_offload(NULL, &construct),
                                   sizeof(void *), .may_defer = true};
    gcc_task(member, &request, depend ? TASK_DEPEND : 0, depend, 0, NULL);
}

ENTRY(GOMP_target_ext, "GOMP_4.5", void, int device, void (*body)(void *), MAPS, unsigned flags, void **depend,
      void **arguments) {
    if (!leagues_may_be_unseen) leagues_may_be_unseen = true;
    struct member *member = MEMBER(GOMP_target_ext);
    __auto_type theirs = THEIRS(GOMP_target_ext);
    if (member)
        submit(member, (struct offload){theirs, device, body, count, addresses, sizes, kinds, flags, arguments},
               depend);
    else
        theirs(device, body, count, addresses, sizes, kinds, flags, depend, arguments);
}

// From gcc before 6.
ENTRY(GOMP_target, "GOMP_4.0", void, int device, void (*body)(void *), const void *unused, size_t count,
      void **addresses, size_t *sizes, unsigned char *kinds) {
    if (!leagues_may_be_unseen) leagues_may_be_unseen = true;
    __auto_type theirs = THEIRS(GOMP_target);
    OUTSIDE_TEAMS(theirs(device, body, unused, count, addresses, sizes, kinds));
}

#define MOVEMENT(name)                                                                                                 \
    ENTRY(name, "GOMP_4.5", void, int device, MAPS, unsigned flags, void **depend) {                                   \
        struct member *member = MEMBER(name);                                                                          \
        __auto_type theirs = THEIRS(name);                                                                             \
        if (member)                                                                                                    \
            submit(member, (struct offload){theirs, device, NULL, count, addresses, sizes, kinds, flags, NULL},        \
                   depend);                                                                                            \
        else                                                                                                           \
            theirs(device, count, addresses, sizes, kinds, flags, depend);                                             \
    }

MOVEMENT(GOMP_target_update_ext)
MOVEMENT(GOMP_target_enter_exit_data)

ENTRY(GOMP_interop, "GOMP_5.1.3", void, int device, int new_count, void *new_objects, const int *kinds,
      const char **preferences, int used_count, void *used, int ended_count, void *ended, unsigned flags,
      void **depend) {
    struct member *member = MEMBER(GOMP_interop);
    if (member && depend) gcc_empty_task(member, depend, false);
    THEIRS(GOMP_interop)
    (device, new_count, new_objects, kinds, preferences, used_count, used, ended_count, ended, flags,
     member ? NULL : depend);
}

// A depend object is an address and a kind.
static void await_objects(struct member *member, int count, void *(*objects)[2]) {
    if (!member || count <= 0) return;
    void *clauses[5 + count];
    memset(clauses, 0, sizeof clauses);
    clauses[1] = (void *)(intptr_t)count;
    for (int i = 0; i < count; i++) clauses[5 + i] = objects[i];
    gcc_empty_task(member, clauses, false);
}

// With no team of its own, libgomp does these at once.
#define ASYNCHRONOUS(name, version, result, parameters, arguments)                                                     \
    ENTRY(name, version, result, SPREAD parameters, int object_count, void *(*objects)[2]) {                           \
        await_objects(MEMBER(name), object_count, objects);                                                            \
        return THEIRS(name)(SPREAD arguments, object_count, objects);                                                  \
    }

// clang-format off
ASYNCHRONOUS(omp_target_memcpy_async, "OMP_5.1.1", int,
             (void *to, const void *from, size_t size, size_t to_offset, size_t from_offset, int to_device, int from_device),
             (to, from, size, to_offset, from_offset, to_device, from_device))
ASYNCHRONOUS(omp_target_memcpy_rect_async, "OMP_5.1.1", int,
             (void *to, const void *from, size_t item_size, int rank, const size_t *volume, const size_t *to_offsets,
              const size_t *from_offsets, const size_t *to_shape, const size_t *from_shape, int to_device, int from_device),
             (to, from, item_size, rank, volume, to_offsets, from_offsets, to_shape, from_shape, to_device, from_device))
ASYNCHRONOUS(omp_target_memset_async, "GOMP_6.0.1", void *, (void *to, int byte, size_t size, int device),
             (to, byte, size, device))
// clang-format on
