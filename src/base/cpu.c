#include "base/cpu.h"

_Thread_local cpu_level cpu_level_in_use;

cpu_level cpu_level_detect(void) {
#if CPU_X86
    /* Clang cannot ask for LZCNT, which every processor with BMI2 has. */
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
    if (!avx2) return CPU_BASELINE;
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq");
    return avx512 ? CPU_AVX512 : CPU_AVX2;
#else
    return CPU_BASELINE;
#endif
}

void cpu_level_use(cpu_level level) {
    assert(level <= cpu_level_detect());
    cpu_level_in_use = level;
}
