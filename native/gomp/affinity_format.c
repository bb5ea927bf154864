// omp_capture_affinity and omp_display_affinity. We fill in the fields that depend on the team, and leave the rest of
// the format to libgomp, its mistakes included.
#include "gomp/dispatch.h"
#include "gomp/leagues.h"

#include <stdio.h>
#include <stdlib.h>

#define NO_MEMORY "out of memory for an OpenMP affinity format"

// %[[0].][width]type, where the type is a letter or a {name}.
struct field {
    bool pads_with_zeros, pads_left;
    int width;
    char type; // 0 for a name that is not ours
    const char *end;
};

static struct field parse_field(const char *text) {
    static const char *const names[] = {"t{team_num}",    "T{num_teams}",     "L{nesting_level}",  "n{thread_num}",
                                        "N{num_threads}", "a{ancestor_tnum}", "A{thread_affinity}"};
    struct field field = {.pads_with_zeros = *text == '0'};
    text += field.pads_with_zeros;
    text += field.pads_left = *text == '.';
    if (*text >= '1' && *text <= '9') field.width = (int)smaller(strtoul(text, (char **)&text, 10), INT32_MAX);
    field.end = text + (*text != '\0');
    if ((field.pads_with_zeros && !field.pads_left) || (field.pads_left && !field.width)) return field;
    field.type = *text;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strncmp(text, names[i] + 1, strlen(names[i] + 1))) continue;
        field.type = names[i][0];
        field.end = text + strlen(names[i] + 1);
    }
    return field;
}

static void write_number(FILE *out, const struct field *field, int number) {
    fprintf(out, field->pads_with_zeros ? "%0*d" : field->pads_left ? "%*d" : "%-*d", field->width, number);
}

// As in "0-3,8".
static void write_place(FILE *out, const struct field *field, const struct host *host, int place) {
    int count = host->get_place_num_procs(place), *cpus = allocate_unaligned((count + 1) * sizeof *cpus);
    host->get_place_proc_ids(place, cpus);
    char *list = allocate_unaligned(count * sizeof ",2147483647" + 1), *end = list;
    for (int i = 0; i < count; i++) {
        bool follows = i > 0 && cpus[i - 1] == cpus[i] - 1, is_followed = i + 1 < count && cpus[i + 1] == cpus[i] + 1;
        if (!follows || !is_followed) end += sprintf(end, "%s%d", follows ? "-" : i ? "," : "", cpus[i]);
    }
    fprintf(out, field->pads_left ? "%*s" : "%-*s", field->width, list);
    free(list);
    free(cpus);
}

// False for a field that libgomp gets right by itself.
static bool write_field(FILE *out, const struct field *field, const struct member *member) {
    const struct plan *plan = &member->team->plan;
    const struct league *league = league_of(member);
    if (field->type == 'A' && plan->binding)
        write_place(out, field, host_of(plan->front), member->placement.place);
    else if (field->type == 't' && league)
        write_number(out, field, league->team_number);
    else if (field->type == 'T' && league)
        write_number(out, field, league->team_count);
    else if (field->type == 'L')
        write_number(out, field, plan->level);
    else if (field->type == 'n')
        write_number(out, field, member->id);
    else if (field->type == 'N')
        write_number(out, field, member->job.size);
    else if (field->type == 'a')
        write_number(out, field, plan->enclosing ? plan->enclosing->id : 0);
    else
        return false;
    return true;
}

// An empty format stands for the runtime's present one.
static char *copy_format(const struct host *host, const char *format, size_t length) {
    size_t size = (length ? length : host->get_affinity_format(NULL, 0)) + 1;
    char *copy = allocate_unaligned(size);
    if (length)
        memcpy(copy, format, length);
    else
        host->get_affinity_format(copy, size);
    return copy;
}

// The caller frees the result.
static char *fill_in(const struct member *member, const char *format, size_t length) {
    char *whole = copy_format(host_of(member->team->plan.front), format, length), *filled;
    FILE *out = open_memstream(&filled, &length);
    if (!out) fatal(NO_MEMORY);
    for (const char *text = whole; *text;) {
        struct field field = *text == '%' ? parse_field(text + 1) : (struct field){.end = text + 1};
        if (!write_field(out, &field, member)) fwrite(text, 1, field.end - text, out);
        text = field.end;
    }
    if (fclose(out)) fatal(NO_MEMORY);
    free(whole);
    return filled;
}

ENTRY(omp_capture_affinity, "OMP_5.0", size_t, char *buffer, size_t size, const char *format) {
    const struct member *member = MEMBER(omp_capture_affinity);
    char *filled = member ? fill_in(member, format, format ? strlen(format) : 0) : NULL;
    size_t length = THEIRS(omp_capture_affinity)(buffer, size, filled ? filled : format);
    free(filled);
    return length;
}

ENTRY(omp_display_affinity, "OMP_5.0", void, const char *format) {
    const struct member *member = MEMBER(omp_display_affinity);
    char *filled = member ? fill_in(member, format, format ? strlen(format) : 0) : NULL;
    THEIRS(omp_display_affinity)(filled ? filled : format);
    free(filled);
}

// Fortran's strings have no terminator, and their lengths come last.
ENTRY(omp_capture_affinity_, "OMP_5.0", int32_t, char *buffer, const char *format, size_t size, size_t format_length) {
    const struct member *member = MEMBER(omp_capture_affinity_);
    char *filled = member ? fill_in(member, format, format_length) : NULL;
    int32_t length =
        THEIRS(omp_capture_affinity_)(buffer, filled ? filled : format, size, filled ? strlen(filled) : format_length);
    free(filled);
    return length;
}

ENTRY(omp_display_affinity_, "OMP_5.0", void, const char *format, size_t format_length) {
    const struct member *member = MEMBER(omp_display_affinity_);
    char *filled = member ? fill_in(member, format, format_length) : NULL;
    THEIRS(omp_display_affinity_)(filled ? filled : format, filled ? strlen(filled) : format_length);
    free(filled);
}
