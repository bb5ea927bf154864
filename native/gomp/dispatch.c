#include "gomp/dispatch.h"
#include "openmp/strays.h"
#include "team/region.h"

_Atomic enum process_state process_state;
_Atomic bool every_host_is_understood = true;

// For calls whose return address says nothing, because a function ended in a jump to us.
static THREAD_LOCAL struct target *last_target;

// Calls come in runs from one object, so this spares most of them the walk through all clients.
static THREAD_LOCAL const struct client *last_client;

void dispatch_raise_state(enum process_state state) {
    if (process_state < state) process_state = state;
}

void dispatch_add_target(struct provider *provider) {
    struct target *target = allocate(sizeof *target + (symbols_end - first_symbol) * sizeof(void *));
    target->provider = provider;
    host_init(&target->host, provider);
    target->front = &target->host.front;
    for (const struct symbol *symbol = first_symbol; symbol < symbols_end; symbol++) {
        void *function = image_find(&provider->image, symbol->name, symbol->version);
        if (!function && !provider->is_gnu) function = image_find(&provider->image, symbol->name, "VERSION");
        target->functions[symbol - first_symbol] = function;
    }
    if (!target->host.understood) every_host_is_understood = false;
    provider->data = target;
    // The other front's teams are not this one's, even where its runtime is the only one.
    if (loader_providers() || !provider->is_gnu) dispatch_raise_state(SEVERAL_RUNTIMES);
}

void dispatch_delegate(const struct provider *provider, const struct front *front,
                       void *(*find)(const struct provider *, const char *name)) {
    struct target *target = provider->data;
    target->front = front;
    for (const struct symbol *symbol = first_symbol; symbol < symbols_end; symbol++) {
        void *function = find(provider, symbol->name);
        if (function) target->functions[symbol - first_symbol] = function;
    }
}

static THREAD_LOCAL struct expected_call {
    struct target *target;
    const struct symbol *symbol;
    const void *return_address;
} expected;

void dispatch_expect(struct target *target, const struct symbol *symbol, const void *return_address) {
    expected = (struct expected_call){last_target = target, symbol, return_address};
}

// The target of the calling thread's innermost team.
static struct target *innermost_target(void) {
    for (const struct member *member = current_member; member; member = member->outer)
        for (const struct provider *provider = loader_providers(); provider; provider = provider->next)
            if (member->team->plan.front == ((struct target *)provider->data)->front) return provider->data;
    return NULL;
}

static struct target *guess_target(const void *return_address) {
    struct target *teams = innermost_target();
    if (teams && is_in_unspin(return_address)) return teams;
    for (const struct provider *provider = loader_providers(); provider; provider = provider->next) {
        struct target *target = provider->data;
        // Asking LLVM's runtime would start it, so only one that this thread has used is asked.
        bool may_ask = provider->is_gnu || target == last_target;
        if (may_ask && target->host.get_level && target->host.get_level() > 0) return target;
    }
    return teams ? teams : last_target ? last_target : loader_providers()->data;
}

static const struct client *client_at(const void *address) {
    const struct client *client = last_client;
    if (client && client_holds(client, address)) return client;
    // A region's body often ends in a jump, as to the end of a critical section.
    if (is_in_unspin(address)) return NULL;
    return last_client = loader_learn_client_at(address);
}

CHOOSER(choose_unless_stray) {
    const struct symbol *symbol = token;
    void *definition = stray_definition(client_at(return_address), symbol->name);
    return definition ? definition : symbol->ours;
}

struct target *target_of_caller(const struct symbol *symbol, const void *return_address) {
    const struct provider *first = loader_providers();
    if (unlikely(!first)) {
        loader_hears_of_loads() ? (void)client_at(return_address) : loader_refresh();
        if (!(first = loader_providers())) return NULL;
    }
    if (likely(!first->next)) return first->data;
    if (expected.symbol == symbol && expected.return_address == return_address) return expected.target;
    // An object that does not import the symbol called something that ended in a jump to it.
    const struct client *client = client_at(return_address);
    if (client && client->provider && client->notes & symbol_bit(symbol)) return last_target = client->provider->data;
    return guess_target(return_address);
}

static _Noreturn void report_missing(const struct symbol *symbol) {
    fatal("%s was called, but no loaded OpenMP runtime has it", symbol->name);
}

struct target *certain_target(struct target *target, const struct symbol *symbol) {
    if (likely(target)) return target;
    loader_supply_runtime("libgomp.so.1");
    if (!loader_providers()) report_missing(symbol);
    return loader_providers()->data;
}

void *function_of(const struct target *target, const struct symbol *symbol) {
    void *function = certain_target((struct target *)target, symbol)->functions[symbol - first_symbol];
    // The loader too would have gone on to a newer copy.
    for (const struct provider *other = loader_providers(); !function && other; other = other->next)
        function = ((struct target *)other->data)->functions[symbol - first_symbol];
    if (unlikely(!function)) report_missing(symbol);
    return function;
}

struct member *member_of_other_caller(const struct symbol *symbol, const void *return_address) {
    const struct host *host = &target_of_caller(symbol, return_address)->host;
    struct member *member = member_of_front(&host->front);
    // We never start a region inside one of the host's own, so if there is one, it is the innermost.
    return member && host->get_level() == 0 ? member : NULL;
}
