// What the test kernels share. They use the compiler's built-in functions, since <cmath> takes longer to compile than
// any of them.
#pragma once
#include <stdint.h>

// The optional last parameter of an entry, which gives a scalar of the workload.
using Parameter = double (*)(const char* name, double fallback);

template <typename T>
inline T min(T a, T b) {
    return b < a ? b : a;
}

template <typename T>
inline T max(T a, T b) {
    return a < b ? b : a;
}

inline float from_bits(uint32_t bits) { return __builtin_bit_cast(float, bits); }
inline uint32_t to_bits(float value) { return __builtin_bit_cast(uint32_t, value); }
inline float from_bf16(uint16_t bits) { return from_bits(uint32_t(bits) << 16); }

#ifdef __aarch64__
using Half = __fp16;
#else
using Half = _Float16;
#endif

inline float from_f16(uint16_t bits) { return __builtin_bit_cast(Half, bits); }

// Heap memory that is not initialised.
template <typename T>
class Scratch {
  public:
    explicit Scratch(long count) : data(new T[count]) {}
    Scratch(const Scratch&) = delete;
    ~Scratch() { delete[] data; }
    operator T*() const { return data; }

  private:
    T* data;
};
