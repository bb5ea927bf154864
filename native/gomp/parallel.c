// The entry points that start a region.
#include "gcc/reductions.h"
#include "gomp/chunks.h"
#include "gomp/dispatch.h"
#include "gomp/regions.h"

#define BODY void (*body)(void *), void *data, unsigned size

static enum counter obstacle_for(const struct target *target, const struct client *client) {
    const struct host *host = &target->host;
    enum counter obstacle = atomic_load_explicit(&host->front.obstacle, memory_order_acquire);
    if (unlikely(obstacle != NO_OBSTACLE)) return obstacle;
    if (unlikely(client && client->notes & CLIENT_KEEPS_ITS_RUNTIME)) return PASS_UNSUPPORTED_SYMBOL;
    if (unlikely(!host->places.count && host->get_proc_bind())) return PASS_UNSUPPORTED_SETTING;
    return unlikely(host->get_level()) ? PASS_INSIDE_PASSED_REGION : NO_OBSTACLE;
}

// Whether the object at this address can start regions in a forked child. LLVM's runtime rebuilds its own pool there.
EXPORT bool unspin_survives_fork(const void *code);
bool unspin_survives_fork(const void *code) {
    const struct client *client = loader_client_at(code);
    const struct provider *provider = client ? client->provider : NULL;
    return provider && (!provider->is_gnu || obstacle_for(provider->data, client) == NO_OBSTACLE);
}

// Completes the region's description. Returns null if we run it, or else the runtime that has to.
static struct target *route(struct gomp_region *region, const struct symbol *symbol, const void *return_address) {
    // The region's code tells which runtime it means. The return address may belong to another object.
    const struct client *client = loader_learn_client_at((void *)region->body);
    struct target *target =
        client && client->provider ? client->provider->data : target_of_caller(symbol, return_address);
    target = certain_target(target, symbol);
    if (unlikely(target->front != &target->host.front)) return target; // another front takes it from here
    region->host = &target->host;
    region->client = client;
    enum counter obstacle = obstacle_for(target, client);
    if (likely(obstacle == NO_OBSTACLE)) return NULL;

    count(obstacle);
    // The obstacle came up during one of our regions. libgomp would take this nested one for the outermost.
    const struct member *enclosing = member_of_front(&region->host->front);
    if (enclosing) {
        struct settings settings;
        host_read_settings(region->host, &settings);
        region->requested_size = gomp_region_size(region, enclosing, &settings);
    }
    return target;
}

#define ROUTE(name) route(&region, &symbol_##name, __builtin_return_address(0))

REGION_ENTRY(GOMP_parallel, "GOMP_4.0", void, BODY, unsigned flags) {
    struct gomp_region region = {body, data, size, .flags = flags};
    struct target *target = ROUTE(GOMP_parallel);
    if (target)
        FUNCTION_OF(target, GOMP_parallel)(body, data, region.requested_size, flags);
    else
        gomp_region_run(&region);
}

REGION_ENTRY(GOMP_parallel_reductions, "GOMP_5.0", unsigned, BODY, unsigned flags) {
    struct gomp_region region = {body, data, size, .flags = flags};
    struct target *target = ROUTE(GOMP_parallel_reductions);
    if (target) return FUNCTION_OF(target, GOMP_parallel_reductions)(body, data, region.requested_size, flags);
    struct reducing_region reducing = {body, data, 0};
    region.body = run_reducing_member;
    region.data = &reducing;
    gomp_region_run(&region);
    return reducing.size;
}

REGION_ENTRY(GOMP_parallel_start, "GOMP_1.0", void, BODY) {
    struct gomp_region region = {body, data, size, .flags = 0};
    struct target *target = ROUTE(GOMP_parallel_start);
    if (target)
        FUNCTION_OF(target, GOMP_parallel_start)(body, data, region.requested_size);
    else
        gomp_region_begin(&region);
}

ENTRY(GOMP_parallel_end, "GOMP_1.0", void, void) {
    struct member *member = MEMBER(GOMP_parallel_end);
    if (member)
        gomp_region_end(member);
    else
        THEIRS(GOMP_parallel_end)();
}

// `parameters` and `arguments` are in parentheses, and follow the team size.
#define COMBINED(name, version, run, parameters, arguments, clause_flags, sections, describe)                          \
    REGION_ENTRY(name, version, void, BODY, SPREAD parameters) {                                                       \
        struct gomp_region region = {body, data, size, .flags = clause_flags, .section_count = sections};              \
        struct target *target = ROUTE(name);                                                                           \
        if (target) {                                                                                                  \
            FUNCTION_OF(target, name)(body, data, region.requested_size, SPREAD arguments);                            \
            return;                                                                                                    \
        }                                                                                                              \
        struct loop loop = describe;                                                                                   \
        region.loop = &loop;                                                                                           \
        run(&region);                                                                                                  \
    }

#define BOUNDS long start, long end, long step
#define LOOP(schedule, chunk) scheduled(signed_loop(start, end, step), region.host, schedule, chunk, COMBINED_LOOP)

#define PARALLEL_LOOP(kind, version, schedule)                                                                         \
    COMBINED(GOMP_parallel_loop_##kind, version, gomp_region_run, (BOUNDS, long chunk, unsigned flags),                \
             (start, end, step, chunk, flags), flags, 0, LOOP(schedule, chunk))
#define PARALLEL_RUNTIME_LOOP(kind, version)                                                                           \
    COMBINED(GOMP_parallel_loop_##kind, version, gomp_region_run, (BOUNDS, unsigned flags), (start, end, step, flags), \
             flags, 0, LOOP(SCHEDULE_RUNTIME, 0))
#define PARALLEL_LOOP_START(kind, schedule)                                                                            \
    COMBINED(GOMP_parallel_loop_##kind##_start, "GOMP_1.0", gomp_region_begin, (BOUNDS, long chunk),                   \
             (start, end, step, chunk), 0, 0, LOOP(schedule, chunk))

// clang-format off
PARALLEL_LOOP(static, "GOMP_4.0", SCHEDULE_STATIC)
PARALLEL_LOOP(dynamic, "GOMP_4.0", SCHEDULE_DYNAMIC)
PARALLEL_LOOP(guided, "GOMP_4.0", SCHEDULE_GUIDED)
PARALLEL_LOOP(nonmonotonic_dynamic, "GOMP_4.5", SCHEDULE_DYNAMIC)
PARALLEL_LOOP(nonmonotonic_guided, "GOMP_4.5", SCHEDULE_GUIDED)
PARALLEL_RUNTIME_LOOP(runtime, "GOMP_4.0")
PARALLEL_RUNTIME_LOOP(nonmonotonic_runtime, "GOMP_5.0")
PARALLEL_RUNTIME_LOOP(maybe_nonmonotonic_runtime, "GOMP_5.0")
PARALLEL_LOOP_START(static, SCHEDULE_STATIC)
PARALLEL_LOOP_START(dynamic, SCHEDULE_DYNAMIC)
PARALLEL_LOOP_START(guided, SCHEDULE_GUIDED)
COMBINED(GOMP_parallel_loop_runtime_start, "GOMP_1.0", gomp_region_begin, (BOUNDS), (start, end, step), 0, 0,
         LOOP(SCHEDULE_RUNTIME, 0))
COMBINED(GOMP_parallel_sections, "GOMP_4.0", gomp_region_run, (unsigned sections, unsigned flags), (sections, flags), flags,
         sections, sections_loop(sections))
COMBINED(GOMP_parallel_sections_start, "GOMP_1.0", gomp_region_begin, (unsigned sections), (sections), 0, sections,
         sections_loop(sections))
// clang-format on
