// The entry points of reductions that tasks take part in.
#include "gcc/reductions.h"
#include "gomp/dispatch.h"

ENTRY(GOMP_task_reduction_remap, "GOMP_5.0", void, size_t count, size_t originals, void **addresses) {
    const struct member *member = MEMBER(GOMP_task_reduction_remap);
    member ? reductions_remap(member, count, originals, addresses)
           : THEIRS(GOMP_task_reduction_remap)(count, originals, addresses);
}

ENTRY(GOMP_taskgroup_reduction_register, "GOMP_5.0", void, struct reductions *reductions) {
    struct member *member = MEMBER(GOMP_taskgroup_reduction_register);
    member ? reductions_register(member, reductions) : THEIRS(GOMP_taskgroup_reduction_register)(reductions);
}

ENTRY(GOMP_taskgroup_reduction_unregister, "GOMP_5.0", void, struct reductions *reductions) {
    if (!reductions_unregister(reductions)) THEIRS(GOMP_taskgroup_reduction_unregister)(reductions);
}

ENTRY(GOMP_workshare_task_reduction_unregister, "GOMP_5.0", void, bool cancelled) {
    struct member *member = MEMBER(GOMP_workshare_task_reduction_unregister);
    member ? reductions_unregister_together(member) : THEIRS(GOMP_workshare_task_reduction_unregister)(cancelled);
}
