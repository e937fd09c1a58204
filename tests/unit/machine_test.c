/* Control-group limits, read from a made-up hierarchy. */
#include "base/compiler.h"
#include "engine/machine.h"
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <cmocka.h>

typedef struct sample_file {
    const char *path, *text;
} sample_file;

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *walk) {
    return remove(path);
}

static void write_file(const char *root, sample_file sample) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, sample.path);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(sample.text, file);
    fclose(file);
}

/* The machine has 16 processors and 64,000 bytes. */
static void expect_limits(const sample_file *files, uint64_t cpu_count, uint64_t memory_bytes) {
    char root[] = "/tmp/volley-cgroup-XXXXXX", membership[64];
    assert_non_null(mkdtemp(root));
    for (; files->path; files++) write_file(root, *files);
    snprintf(membership, sizeof membership, "%s/self", root);
    machine_limits limits = {.cpu_count = 16, .memory_bytes = 64000};
    machine_apply_cgroups(&limits, membership, root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    assert_int_equal(limits.cpu_count, cpu_count);
    assert_int_equal(limits.memory_bytes, memory_bytes);
}

static void version_2_takes_the_tightest_ancestor(UNUSED void **state) {
    expect_limits((sample_file[]){{"self", "0::/pod/app\n"},
                                  {"pod/memory.max", "3000\n"},
                                  {"pod/cpu.max", "max 100000\n"},
                                  {"pod/app/memory.max", "max\n"},
                                  {"pod/app/cpu.max", "250000 100000\n"},
                                  {0}},
                  3, 3000);
}

static void version_1_is_found_at_the_root_of_a_container(UNUSED void **state) {
    expect_limits((sample_file[]){{"self", "5:cpuset:/x\n4:cpu,cpuacct:/box/1\n3:memory:/box/1\n"},
                                  {"cpu/cpu.cfs_quota_us", "50000\n"},
                                  {"cpu/cpu.cfs_period_us", "100000\n"},
                                  {"memory/memory.limit_in_bytes", "2048\n"},
                                  {0}},
                  1, 2048);
}

static void without_limits_the_machine_decides(UNUSED void **state) {
    expect_limits((sample_file[]){{0}}, 16, 64000);
    expect_limits((sample_file[]){{"self", "nonsense\n2:cpu:/\n1:memory:/\n"},
                                  {"cpu/cpu.cfs_quota_us", "-1\n"},
                                  {"cpu/cpu.cfs_period_us", "100000\n"},
                                  {"memory/memory.limit_in_bytes", "9223372036854771712\n"},
                                  {0}},
                  16, 64000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_2_takes_the_tightest_ancestor),
        cmocka_unit_test(version_1_is_found_at_the_root_of_a_container),
        cmocka_unit_test(without_limits_the_machine_decides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
