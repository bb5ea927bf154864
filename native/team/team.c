#include "team/team.h"

DEFINE_QUICK_THREAD_LOCAL(struct member *, current_member)

_Static_assert(offsetof(struct member, poked) < 64, "a member's mail arrives in one hardware cache line");

struct member *member_create(struct team *team, unsigned id) {
    struct member *member = allocate(sizeof *member);
    member->team = team;
    member->id = id;
    member->wait_policy.spin_ns = SPIN_ADAPTIVELY;
    member->tasks.implicit = (struct task){.ancestor = member, .runner = member, .references = 1};
    member->tasks.running = &member->tasks.implicit;
    return member;
}

void member_set_width(struct member *member, unsigned width) {
    member->width = width;
    member->wait_policy = member->team->plan.wait_policy;
    member->wait_policy.threads = width;
}

void member_enter(struct member *member) {
    const struct plan *plan = &member->team->plan;
    member->client_start = plan->client_start;
    member->client_length = plan->client_length;
    member->outer = current_member;
    member->phase = member->job.phase;
    member->root_arrivals = member->job.root_arrivals;
    member->singles = 0;
    member_set_width(member, member->job.width);
    member->note = NULL;
    work_enter(member, plan->first_work);
    if (unlikely(plan->binding))
        member->placement = plan->front->place_member(plan->front, plan->callers_placement, plan->binding,
                                                      member->job.size, member->id);
    current_member = member;
}

unsigned awake_members(const struct team *team) {
    unsigned awake = 1;
    for (unsigned id = 1; id < team->member_count; id++) {
        uint32_t state = PEEK(team->members[id]->loan.state);
        awake += state == RESTING || (state == AT_HOME && !PEEK(team->members[id]->bell.asleep));
    }
    return awake;
}

int member_ancestry(const struct member *member, int64_t level, bool wants_size) {
    if (level < 0 || level > member->team->plan.level) return -1;
    while (member && member->team->plan.level > level) member = member->team->plan.enclosing;
    return !member ? wants_size : (int)(wants_size ? member->job.size : member->id);
}
