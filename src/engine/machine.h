/* machine.h: the processors and memory that this process may use. Thread-safe; owns nothing. */
#pragma once
#include <stdint.h>

typedef struct machine_limits {
    uint64_t cpu_count, memory_bytes;
} machine_limits;

/* The hardware, narrowed by the affinity mask and by the process's control groups. */
machine_limits machine_limits_detect(void);
/* Lowers `limits` to those of the groups that the file `membership` lists in the format of
 * /proc/self/cgroup, and of their ancestors. The hierarchies are mounted under `mount`. */
void machine_apply_cgroups(machine_limits *limits, const char *membership, const char *mount);
