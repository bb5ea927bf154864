// Loops as libgomp schedules them: what the entry points' arguments mean, and where chunks are cut.
#pragma once

#include "gcc/loops.h"
#include "gomp/host.h"

// The member's next chunk of its current loop, unless it `claims_by_adding`. False when it has no more.
bool next_chunk(struct member *member, uint64_t *start, uint64_t *end);

static inline struct loop scheduled(const struct front *front, struct loop loop, enum schedule schedule, uint64_t chunk,
                                    enum loop_form form) {
    if (schedule == SCHEDULE_RUNTIME) {
        int kind, size;
        host_of(front)->get_schedule(&kind, &size);
        kind &= SCHEDULE_KIND_BITS;
        // In libgomp `auto` is static, and keeps the setting's chunk size only in a combined construct.
        bool is_auto = kind > SCHEDULE_GUIDED;
        schedule = is_auto ? SCHEDULE_STATIC : (enum schedule)kind;
        chunk = (is_auto && form != COMBINED_LOOP) || size < 0 ? 0 : size;
    }
    loop.schedule = schedule;
    loop.chunk = chunk;
    loop.ordered = form == ORDERED_LOOP;
    return loop;
}
