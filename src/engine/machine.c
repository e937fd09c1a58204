#include "engine/machine.h"

#include "base/compiler.h"
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The file's first or second number, or 0 if it is missing or says "max" or -1 for no limit. */
static uint64_t read_limit(const char *folder, const char *name, bool second) {
    char path[PATH_MAX], text[64] = "";
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path) return 0;
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    bool is_read = fgets(text, sizeof text, file);
    fclose(file);
    if (!is_read) return 0;
    char *rest;
    long long number = strtoll(text, &rest, 10);
    if (second) number = strtoll(rest, NULL, 10);
    return number > 0 ? (uint64_t)number : 0;
}

static void apply_group(machine_limits *limits, const char *folder, bool is_v2) {
    uint64_t bytes = read_limit(folder, is_v2 ? "memory.max" : "memory.limit_in_bytes", false);
    if (bytes) limits->memory_bytes = MIN(limits->memory_bytes, bytes);
    uint64_t quota = read_limit(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", false);
    if (!quota) return;
    uint64_t period = read_limit(folder, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2);
    if (period) limits->cpu_count = MIN(limits->cpu_count, DIVIDE_UP(quota, period));
}

/* In a container the group's own folder may be mounted as the root, which the walk reaches last. */
static void apply_hierarchy(machine_limits *limits, const char *mount, const char *controller,
                            char *group) {
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        char folder[PATH_MAX];
        if (snprintf(folder, sizeof folder, "%s/%s%s", mount, controller, group) < PATH_MAX)
            apply_group(limits, folder, *controller == '\0');
    }
}

void machine_apply_cgroups(machine_limits *limits, const char *membership, const char *mount) {
    FILE *file = fopen(membership, "re");
    if (!file) return;
    /* A line is "id:controller,controller:/group". Version 2 names no controller. */
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        for (char *name; group && (name = strsep(&controllers, ","));) {
            if (!*name || strcmp(name, "cpu") == 0 || strcmp(name, "memory") == 0) {
                char copy[PATH_MAX];
                snprintf(copy, sizeof copy, "%s", strcmp(group, "/") == 0 ? "" : group);
                apply_hierarchy(limits, mount, name, copy);
            }
        }
    }
    fclose(file);
}

machine_limits machine_limits_detect(void) {
    cpu_set_t allowed;
    bool has_mask = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    machine_limits limits = {
        .cpu_count = (uint64_t)(has_mask ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN)),
        .memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE),
    };
    machine_apply_cgroups(&limits, "/proc/self/cgroup", "/sys/fs/cgroup");
    return limits;
}
