/* cpu.h: kernels that are written once, compiled for each instruction set and chosen at run time.
 */
#pragma once
#include "base/compiler.h"

typedef enum cpu_level { CPU_BASELINE, CPU_AVX2, CPU_AVX512, CPU_LEVEL_COUNT } cpu_level;

/* The highest level that this processor runs. */
cpu_level cpu_level_detect(void);
/* Sets the level for the calling thread, which starts at the baseline. At most the detected one. */
void cpu_level_use(cpu_level level);
extern _Thread_local cpu_level cpu_level_in_use;

#ifdef __x86_64__
#define CPU_X86 1
#define TARGET_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt,lzcnt")))
#define TARGET_AVX512                                                                              \
    __attribute__((target("avx2,bmi,bmi2,popcnt,lzcnt,avx512f,avx512bw,avx512vl,avx512dq")))
#else
#define CPU_X86 0
#define TARGET_AVX2
#define TARGET_AVX512
#endif

/* Defines `name` as a table of one function per level, from the body that follows:
 *
 *     KERNEL(void, negate, (int64_t *out, const int64_t *in, size_t n), (out, in, n)) { ... }
 *     DISPATCH(negate)(out, in, n);
 *
 * Where the compiler fails, write such a table by hand, from functions with intrinsics. */
#define KERNEL(result, name, parameters, arguments) KERNEL_(result, name, parameters, arguments)
#define KERNEL_(result, name, parameters, arguments)                                               \
    static ALWAYS_INLINE result name##_body parameters;                                            \
    static result name##_baseline parameters {                                                     \
        return name##_body arguments;                                                              \
    }                                                                                              \
    TARGET_AVX2 static result name##_avx2 parameters {                                             \
        return name##_body arguments;                                                              \
    }                                                                                              \
    TARGET_AVX512 static result name##_avx512 parameters {                                         \
        return name##_body arguments;                                                              \
    }                                                                                              \
    static __typeof__(&name##_baseline)                                                            \
        const name[CPU_LEVEL_COUNT] = {name##_baseline, name##_avx2, name##_avx512};               \
    static ALWAYS_INLINE result name##_body parameters
#define DISPATCH(kernels) ((kernels)[cpu_level_in_use])
