#include "base/cgroup.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct group {
    int version;
    char path[PATH_MAX];   // within the hierarchy
    char folder[PATH_MAX]; // in the file system
    size_t mount_length;   // of the part of `folder` that is the mount point
    size_t root_length;    // of that mount's root
};

static bool list_has(const char *list, const char *word) {
    size_t length = strlen(word);
    for (const char *item = list; item; item = strchr(item, ',') ? strchr(item, ',') + 1 : NULL)
        if (strncmp(item, word, length) == 0 && (item[length] == ',' || !item[length])) return true;
    return false;
}

static void drop_trailing_slash(char *path) {
    size_t length = strlen(path);
    if (length && path[length - 1] == '/') path[length - 1] = '\0';
}

// mountinfo writes spaces and the like as octal escapes.
static char *unescape(char *field) {
    char *to = field;
    for (const char *from = field; *from; from++) {
        bool escaped = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to++ = escaped ? (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0')) : *from;
        if (escaped) from += 3;
    }
    *to = '\0';
    return field;
}

// On hybrid systems a v1 line for the controller beats the unified one.
static void read_membership(char *line, const char *root, const char *controller, struct group *group) {
    (void)root;
    const char *number = strsep(&line, ":"), *controllers = strsep(&line, ":");
    if (!line || group->version == 1) return;
    int version = list_has(controllers, controller) ? 1 : strcmp(number, "0") == 0 && !*controllers ? 2 : 0;
    if (!version) return;
    group->version = version;
    snprintf(group->path, sizeof group->path, "%s", line);
    drop_trailing_slash(group->path);
}

static void read_mount(char *line, const char *root, const char *controller, struct group *group) {
    char *kind = strstr(line, " - "), *fields[5];
    if (!kind) return;
    *kind = '\0';
    kind += 3;
    for (size_t i = 0; i < COUNT_OF(fields); i++) fields[i] = strsep(&line, " ");
    const char *type = strsep(&kind, " "), *source = strsep(&kind, " "), *options = strsep(&kind, " ");
    if (!fields[4] || !source || !options || strcmp(type, group->version == 2 ? "cgroup2" : "cgroup")) return;
    if (group->version == 1 && !list_has(options, controller)) return;

    char *mount_root = unescape(fields[3]), *point = unescape(fields[4]);
    drop_trailing_slash(mount_root);
    size_t length = strlen(mount_root);
    if (strncmp(group->path, mount_root, length) || (group->path[length] && group->path[length] != '/')) return;
    // The mount with the shortest root shows the most ancestors.
    if (group->folder[0] && length >= group->root_length) return;
    if (snprintf(group->folder, PATH_MAX, "%s%s%s", root, point, group->path + length) >= PATH_MAX)
        group->folder[0] = '\0';
    group->mount_length = strlen(root) + strlen(point);
    group->root_length = length;
}

static void read_lines(const char *root, const char *name, const char *controller, struct group *group,
                       void (*read_line)(char *, const char *, const char *, struct group *)) {
    char path[PATH_MAX], *line = NULL;
    snprintf(path, sizeof path, "%s/proc/self/%s", root, name);
    FILE *file = fopen(path, "rce");
    if (!file) return;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        read_line(line, root, controller, group);
    }
    free(line);
    fclose(file);
}

// The first number in the file, and through `second` the next. Words such as "max", and -1, give 0.
static double read_numbers(const struct group *group, const char *name, double *second) {
    char path[PATH_MAX + 32], text[64], *end;
    snprintf(path, sizeof path, "%s/%s", group->folder, name);
    if (!read_text_file(path, text, sizeof text) || text[0] < '0' || text[0] > '9') return 0;
    double first = strtoull(text, &end, 10);
    if (second && *end == ' ') *second = strtoull(end, NULL, 10);
    return first;
}

static double quota_of(const struct group *group) {
    double period = group->version == 2 ? 100000 : read_numbers(group, "cpu.cfs_period_us", NULL);
    double quota = read_numbers(group, group->version == 2 ? "cpu.max" : "cpu.cfs_quota_us", &period);
    return period > 0 ? quota / period : 0;
}

static double pids_limit_of(const struct group *group) { return read_numbers(group, "pids.max", NULL); }

// One more than that, since 0 stands for no limit.
static double pids_left_in(const struct group *group) {
    double limit = pids_limit_of(group), used = limit ? read_numbers(group, "pids.current", NULL) : 0;
    return limit ? 1 + (used < limit ? limit - used : 0) : 0;
}

static void locate(const char *root, const char *controller, struct group *group) {
    read_lines(root, "cgroup", controller, group, read_membership);
    // A path through ".." lies outside our cgroup namespace.
    if (group->version && strncmp(group->path, "/..", 3)) read_lines(root, "mountinfo", controller, group, read_mount);
}

// Uses up the group, whose folder it follows to the root.
static double tightest_from(struct group *group, double (*limit_of)(const struct group *)) {
    double result = 0;
    while (group->folder[0]) {
        double limit = limit_of(group);
        if (limit > 0 && (result == 0 || limit < result)) result = limit;
        char *slash = strrchr(group->folder + group->mount_length, '/');
        if (!slash) break;
        *slash = '\0';
    }
    return result;
}

static double tightest(const char *root, const char *controller, double (*limit_of)(const struct group *)) {
    int saved_errno = errno;
    struct group *group = allocate(sizeof *group);
    locate(root, controller, group);
    double result = tightest_from(group, limit_of);
    free(group);
    errno = saved_errno;
    return result;
}

double cgroup_cpu_quota(const char *root) { return tightest(root, "cpu", quota_of); }

double cgroup_pids_limit(const char *root) { return tightest(root, "pids", pids_limit_of); }

double cgroup_pids_left(const char *root) { return tightest(root, "pids", pids_left_in) - 1; }

// A host may have thousands of mounts, so they are searched only when the process has moved.
double cgroup_cpu_quota_again(void) {
    static struct group located, walked;
    static char known[PATH_MAX], present[PATH_MAX];
    int saved_errno = errno;
    read_text_file("/proc/self/cgroup", present, sizeof present);
    if (strcmp(present, known)) {
        known[0] = located.folder[0] = located.version = 0;
        errno = 0;
        locate("", "cpu", &located);
        if (errno != EMFILE && errno != ENFILE) strcpy(known, present);
    }
    walked.version = located.version;
    walked.mount_length = located.mount_length;
    strcpy(walked.folder, located.folder);
    double result = tightest_from(&walked, quota_of);
    errno = saved_errno;
    return result;
}
