// The sizes and values that kernels are tried on, and the errors that they are allowed.
#include <algorithm>

#include "oracle.h"

// std's distributions differ between libraries, and the engine does not.
double Case::between(double low, double high) { return low + (high - low) * random() / 4294967296.0; }
int Case::below(int limit) { return random() % limit; }

template <typename Stored, typename Encode>
void Case::store(const Values& values, Encode encode) {
    std::vector<Stored> stored(values.size());
    std::transform(values.begin(), values.end(), stored.begin(), encode);
    auto bytes = reinterpret_cast<const char*>(stored.data());
    inputs.emplace_back(bytes, bytes + stored.size() * sizeof(Stored));
}

// The kind applies to the activations. Later inputs are uniform, so that products stay in range.
Values Case::reals(int count) {
    Kind own = inputs.empty() || kind == Kind::whole ? kind : Kind::uniform;
    Values values(count);
    for (int i = 0; i < count; i++) {
        double value = between(-1, 1);
        if (own == Kind::after_relu) value = std::max(0.0, 8 * value);
        if (own == Kind::negative) value = -100 * std::fabs(value);
        if (own == Kind::tiny) value *= 1e-3;
        if (own == Kind::huge) value *= 1e6;
        if (own == Kind::whole) value = below(9) - 4;
        if (own == Kind::zero_runs && i / 64 % 2 == 0) value = 0;
        values[i] = float(value);
    }
    return values;
}

Values Case::f32(int count) {
    Values values = reals(count);
    store<float>(values, [](double value) { return float(value); });
    return values;
}

Values Case::bf16(int count) {
    auto encode = [](double value) { return __builtin_bit_cast(uint32_t, float(value)) >> 16; };
    Values values = reals(count);
    store<uint16_t>(values, encode);
    for (double& value : values) value = __builtin_bit_cast(float, encode(value) << 16);
    return values;
}

Values Case::int8(int count) {
    Values values(count);
    for (double& value : values) {
        value = below(256) - 128;
        if (kind == Kind::after_relu) value = std::max(0.0, value);
        if (kind == Kind::whole) value = below(9) - 4;
        if (kind == Kind::huge) value = below(2) ? 127 : -128;
    }
    store<int8_t>(values, [](double value) { return int8_t(value); });
    return values;
}

Values Case::nibbles(int count) {
    Values values, pairs(count / 2);
    for (double& pair : pairs) {
        pair = below(256);
        values.insert(values.end(), {std::fmod(pair, 16), std::floor(pair / 16)});
    }
    store<uint8_t>(pairs, [](double pair) { return uint8_t(pair); });
    return values;
}

// Of either sign, as ggml's quantisers give them. Tiny ones are subnormal.
Values Case::f16_scales(int count) {
    Values values, encoded;
    for (int i = 0; i < count; i++) {
        bool is_zero = kind == Kind::zero_runs && below(3) == 0;
        bool is_negative = kind == Kind::negative && below(2) == 0;
        int exponent = kind == Kind::tiny || is_zero ? 0 : (kind == Kind::huge ? 18 : 7) + below(4);
        int mantissa = is_zero ? 0 : below(1024);
        double size = exponent == 0 ? std::ldexp(mantissa, -24) : std::ldexp(1024 + mantissa, exponent - 25);
        values.push_back(is_negative ? -size : size);
        encoded.push_back(is_negative << 15 | exponent << 10 | mantissa);
    }
    store<uint16_t>(encoded, [](double bits) { return uint16_t(bits); });
    return values;
}

// With whole numbers they are powers of two, so that results land on ties.
Values Case::f32_scales(int count, double typical) {
    Values values(count);
    for (double& value : values) {
        value = kind == Kind::whole ? std::ldexp(0.5, -below(2)) : float(typical * between(0.3, 3));
    }
    store<float>(values, [](double value) { return float(value); });
    return values;
}

// Far more than rounding in f32 explains, so that only a real fault is called one.
constexpr double RELATIVE_ERROR = 1e-4;

void Case::expect(Sum sum) {
    expected.push_back(sum.value);
    allowed_error.push_back(RELATIVE_ERROR * sum.size + 1e-30);
}

// A value near a tie may go either way, unless it was reached without rounding.
void Case::expect_int8(Sum sum, double lowest) {
    double from_tie = std::fabs(sum.value - std::floor(sum.value) - 0.5);
    bool is_in_range = sum.value > lowest && sum.value < 127;
    has_int8_output = true;
    expected.push_back(std::clamp(std::nearbyint(sum.value), lowest, 127.0));
    allowed_error.push_back(kind != Kind::whole && is_in_range && from_tie < RELATIVE_ERROR * sum.size ? 1 : 0);
}

// Each axis is drawn by itself, so that the tails and blocks of different axes meet.
static int draw_size(std::mt19937& random, int largest) {
    int choice = random() % 10;
    int size = 1 + random() % largest;
    if (choice < 8) {
        int block = 16 << random() % 6;
        size = block - 1 + random() % 4;
    }
    if (choice < 6) size = 1 + random() % 20;
    if (choice < 3) size = 1 + random() % 4;
    return 1 + (size - 1) % largest;
}

std::vector<Case> draw_cases(const Definition& definition, int count) {
    constexpr double MOST_WORK = 4e5;
    std::mt19937 random(1);
    std::multimap<double, Shape> by_work = {{0, Shape(definition.axes.size(), 1)}};
    while (int(by_work.size()) < count) {
        Shape shape;
        double work = definition.work;
        for (const Axis& axis : definition.axes) {
            shape.push_back(draw_size(random, axis.largest));
            work *= shape.back();
        }
        if (work <= MOST_WORK) by_work.emplace(work, shape);
    }
    std::vector<Case> cases;
    for (const auto& [work, shape] : by_work) {
        int kind = cases.size() % std::size(KIND_NAMES);
        Case drawn(Kind(kind), random());
        for (size_t i = 0; i < shape.size(); i++) {
            drawn.description += definition.axes[i].name + ("=" + std::to_string(shape[i])) + " ";
        }
        drawn.description += std::string("on ") + KIND_NAMES[kind] + " values";
        definition.fill(drawn, shape);
        cases.push_back(std::move(drawn));
    }
    return cases;
}
