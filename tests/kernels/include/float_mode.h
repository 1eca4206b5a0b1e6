// The register that says how floats round, and whether subnormal ones become zero.
#pragma once
#include <stdint.h>

#ifdef __aarch64__
constexpr uint64_t FLUSH_TO_ZERO = 1 << 24, ROUND_TO_ZERO = 3 << 22;

inline uint64_t float_mode() {
    uint64_t mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

inline void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
constexpr uint64_t FLUSH_TO_ZERO = 1 << 15, ROUND_TO_ZERO = 3 << 13;

inline uint64_t float_mode() { return __builtin_ia32_stmxcsr(); }
inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#endif
