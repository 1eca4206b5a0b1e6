// Convolutions and pooling, in double.
#include <algorithm>

#include "oracle.h"

// How a window moves along one axis.
struct Slide {
    int taps, stride, pad;
    bool is_transposed = false;

    int outputs(int size) const {
        return is_transposed ? (size - 1) * stride + taps - 2 * pad : (size + 2 * pad - taps) / stride + 1;
    }

    // The input that a tap brings to an output, or -1 if there is none.
    int source(int output, int tap, int size) const {
        if (is_transposed && (output + pad - tap) % stride != 0) return -1;
        int input = is_transposed ? (output + pad - tap) / stride : output * stride + tap - pad;
        return input >= 0 && input < size ? input : -1;
    }
};

// A tap that is inside the image: its index in the plane, and in the filter.
struct Tap {
    int pixel, weight;
};
using Window = std::vector<Tap>;

// One for each output of a plane.
static std::vector<Window> windows(Slide down, Slide across, int H, int W) {
    std::vector<Window> all;
    for (int y = 0; y < down.outputs(H); y++) {
        for (int x = 0; x < across.outputs(W); x++) {
            Window& window = all.emplace_back();
            for (int tap = 0; tap < down.taps * across.taps; tap++) {
                int row = down.source(y, tap / across.taps, H);
                int column = across.source(x, tap % across.taps, W);
                if (row >= 0 && column >= 0) window.push_back({row * W + column, tap});
            }
        }
    }
    return all;
}

static void convolve(Case& call, const Shape& shape, Slide down, Slide across, double lowest, double highest) {
    int N = shape[0], C_in = shape[1], H = shape[2], W = shape[3], C_out = shape[4];
    int taps = down.taps * across.taps;
    Values input = call.f32(N * C_in * H * W);
    Values weight = call.f32(C_out * C_in * taps);
    Values bias = call.f32(C_out);
    call.sizes = shape;
    std::vector<Window> plane = windows(down, across, H, W);
    for (int p = 0; p < N * C_out; p++) {
        int n = p / C_out, o = p % C_out;
        for (const Window& window : plane) {
            Sum sum;
            sum.add(bias[o]);
            for (int c = 0; c < C_in; c++) {
                for (Tap tap : window) {
                    sum.add(input[(n * C_in + c) * H * W + tap.pixel] * weight[(o * C_in + c) * taps + tap.weight]);
                }
            }
            call.expect({std::clamp(sum.value, lowest, highest), sum.size});
        }
    }
}

static Definition conv2d(Slide slide, double lowest, double highest) {
    auto fill = [=](Case& call, const Shape& shape) { convolve(call, shape, slide, slide, lowest, highest); };
    int work = slide.is_transposed ? slide.taps * slide.taps : slide.taps * slide.taps / (slide.stride * slide.stride);
    return {{{"N", 3}, {"C_in", 140}, {"H", 70}, {"W", 140}, {"C_out", 70}}, work, fill};
}

static void conv1d(Case& call, const Shape& shape) {
    convolve(call, {shape[0], shape[1], 1, shape[2], shape[3]}, {1, 1, 0}, {3, 1, 1}, -INFINITY, INFINITY);
    call.sizes = shape;
}

// Calls `visit` for each output of an operator that keeps its channels apart.
template <typename Visit>
static void each_window(Case& call, const Shape& shape, const Values& input, Slide slide, Visit visit) {
    int N = shape[0], C = shape[1], H = shape[2], W = shape[3];
    call.sizes = shape;
    std::vector<Window> plane = windows(slide, slide, H, W);
    for (int p = 0; p < N * C; p++) {
        for (const Window& window : plane) visit(&input[p * H * W], p % C, window);
    }
}

static int elements(const Shape& shape) { return shape[0] * shape[1] * shape[2] * shape[3]; }

static void depthwise(Case& call, const Shape& shape) {
    Values input = call.f32(elements(shape));
    Values weight = call.f32(shape[1] * 9);
    Values bias = call.f32(shape[1]);
    each_window(call, shape, input, {3, 1, 1}, [&](const double* plane, int c, const Window& window) {
        Sum sum;
        sum.add(bias[c]);
        for (Tap tap : window) sum.add(plane[tap.pixel] * weight[c * 9 + tap.weight]);
        call.expect(sum);
    });
}

static void depthwise_int8(Case& call, const Shape& shape) {
    Values input = call.int8(elements(shape));
    Values weight = call.int8(shape[1] * 9);
    Values bias = call.f32(shape[1]);
    Values input_scales = call.f32_scales(shape[1], 0.05);
    Values weight_scales = call.f32_scales(shape[1], 0.05);
    each_window(call, shape, input, {3, 2, 1}, [&](const double* plane, int c, const Window& window) {
        Sum sum;
        sum.add(bias[c]);
        for (Tap tap : window) {
            sum.add(plane[tap.pixel] * weight[c * 9 + tap.weight] * input_scales[c] * weight_scales[c]);
        }
        call.expect_int8(sum, -127);
    });
}

static void max_pool(Case& call, const Shape& shape) {
    each_window(call, shape, call.f32(elements(shape)), {3, 2, 1}, [&](const double* plane, int, const Window& window) {
        double best = -INFINITY;
        for (Tap tap : window) best = std::max(best, plane[tap.pixel]);
        call.expect({best, 0});
    });
}

static void average_pool(Case& call, const Shape& shape) {
    each_window(call, shape, call.f32(elements(shape)), {3, 1, 1}, [&](const double* plane, int, const Window& window) {
        Sum sum;
        for (Tap tap : window) sum.add(plane[tap.pixel] / window.size());
        call.expect(sum);
    });
}

static void global_average(Case& call, const Shape& shape) {
    int size = shape[2] * shape[3];
    Values input = call.f32(elements(shape));
    call.sizes = shape;
    for (int p = 0; p < shape[0] * shape[1]; p++) {
        Sum sum;
        for (int i = 0; i < size; i++) sum.add(input[p * size + i] / size);
        call.expect(sum);
    }
}

Definitions window_definitions() {
    std::vector<Axis> planes = {{"N", 3}, {"C", 70}, {"H", 140}, {"W", 280}};
    return {
        {"conv3x3_relu", conv2d({3, 1, 1}, 0, INFINITY)},
        {"conv5x5_s2_relu6", conv2d({5, 2, 2}, 0, 6)},
        {"deconv4x4_s2", conv2d({4, 2, 1, true}, -INFINITY, INFINITY)},
        {"conv1d_k3", {{{"N", 3}, {"C_in", 100}, {"W", 140}, {"C_out", 40}}, 12, conv1d}},
        {"depthwise3x3", {planes, 18, depthwise}},
        {"depthwise3x3_s2_int8", {planes, 9, depthwise_int8}},
        {"max_pool3x3_s2", {planes, 18, max_pool}},
        {"average_pool3x3", {planes, 18, average_pool}},
        {"global_average", {planes, 9, global_average}},
    };
}
