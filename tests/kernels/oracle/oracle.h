// An independent judge of kernels. It shares no code and no inputs with lanebench.
#pragma once
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

enum class Kind { uniform, after_relu, negative, tiny, huge, whole, zero_runs };
constexpr const char* KIND_NAMES[] = {"uniform", "post-ReLU", "negative", "tiny", "huge", "whole", "zero-run"};

// The numbers that a tensor stands for.
using Values = std::vector<double>;

// A sum, and the sum of its terms' sizes, which bounds what rounding can do to it.
struct Sum {
    double value = 0;
    double size = 0;

    void add(double term) {
        value += term;
        size += std::fabs(term);
    }
};

// One call of a kernel: its arguments, and what it must give.
class Case {
  public:
    Case(Kind kind, unsigned seed) : kind(kind), random(seed) {}

    // Each of these draws the next input.
    Values f32(int count);
    Values bf16(int count);
    Values int8(int count);
    Values nibbles(int count);
    Values f16_scales(int count);
    Values f32_scales(int count, double typical);

    // Each of these states the next element of the output.
    void expect(Sum sum);
    void expect_int8(Sum sum, double lowest);

    Kind kind;
    std::string description;
    std::vector<std::vector<char>> inputs;
    std::vector<int> sizes;
    double input_scale = 0.02f;
    bool has_int8_output = false;
    Values expected;
    Values allowed_error;

  private:
    Values reals(int count);
    double between(double low, double high);
    int below(int limit);
    template <typename Stored, typename Encode>
    void store(const Values& values, Encode encode);

    std::mt19937 random;
};

struct Axis {
    const char* name;
    int largest;
};

using Shape = std::vector<int>;

struct Definition {
    std::vector<Axis> axes;
    // Multiplications for each unit of the product of the axes.
    int work;
    std::function<void(Case&, const Shape&)> fill;
};

// By their names in ../suite/definitions.
using Definitions = std::map<std::string, Definition>;
Definitions matrix_definitions();
Definitions window_definitions();
Definitions row_definitions();

// `count` cases of many sizes and kinds of values, the smallest first.
std::vector<Case> draw_cases(const Definition& definition, int count);
