// Calls ncnn::convolution_kernel through the raw conv2d convention.
#include <cstring>

#include "lanebench_contract.h"

namespace {

// Never destroyed: a worker is killed, and the pools must outlive every Mat.
struct State {
    ncnn::UnlockedPoolAllocator blobs, workspace;
    ncnn::Option option;
    ncnn::Mat weight, bias, activation_params;

    // The options under which the trace calls this contract.
    State() {
        option.num_threads = 1;
        option.use_packing_layout = option.use_sgemm_convolution = option.use_winograd_convolution = false;
        option.use_fp16_packed = option.use_fp16_storage = option.use_fp16_arithmetic = option.use_bf16_storage = false;
        option.blob_allocator = &blobs;
        option.workspace_allocator = &workspace;
    }
}& state = *new State;

// ncnn reads past the end of its buffers, so they must be its own.
ncnn::Mat copy_of(const float* values, int count) {
    if (!values || !count) return ncnn::Mat();
    ncnn::Mat copy(count);
    std::memcpy(copy.data, values, sizeof(float) * count);
    return copy;
}

} // namespace

extern "C" int lanebench_ncnn_load(const float*, float*, const float* weight, const float* bias, int, int c_in,
                                   int, int, int c_out, int kh, int kw, int, int, int, int, int, int, int,
                                   const float* activation_params, int activation_count) {
    state.weight = copy_of(weight, c_out * c_in * kh * kw);
    state.bias = copy_of(bias, c_out);
    state.activation_params = copy_of(activation_params, activation_count);
    return 0;
}

extern "C" int lanebench_ncnn(const float* input, float* output, const float*, const float*, int batch, int c_in,
                              int height, int width, int c_out, int kh, int kw, int sh, int sw, int dh, int dw,
                              int pad_top, int pad_left, int activation_type, const float*, int) {
    const int padded_h = height + 2 * pad_top, padded_w = width + 2 * pad_left;
    const int out_h = (padded_h - dh * (kh - 1) - 1) / sh + 1, out_w = (padded_w - dw * (kw - 1) - 1) / sw + 1;
    for (int image = 0; image < batch; ++image) {
        ncnn::Mat bottom(padded_w, padded_h, c_in, sizeof(float), &state.workspace);
        ncnn::Mat top(out_w, out_h, c_out, sizeof(float), &state.blobs);
        if (bottom.empty() || top.empty()) return -100;
        for (int channel = 0; channel < c_in; ++channel) {
            float* plane = static_cast<float*>(bottom.data) + channel * bottom.cstep;
            if (pad_top || pad_left) std::memset(plane, 0, sizeof(float) * padded_h * padded_w);
            for (int y = 0; y < height; ++y, input += width) {
                std::memcpy(plane + (y + pad_top) * padded_w + pad_left, input, sizeof(float) * width);
            }
        }
        const int status = ncnn::convolution_kernel(bottom, top, state.weight, state.bias, kw, kh, sw, sh, dw, dh,
                                                    activation_type, state.activation_params, state.option);
        if (status != 0) return status;
        if (top.w != out_w || top.h != out_h || top.c != c_out || top.elemsize != sizeof(float)) return -1;
        for (int channel = 0; channel < c_out; ++channel, output += out_h * out_w) {
            std::memcpy(output, static_cast<float*>(top.data) + channel * top.cstep, sizeof(float) * out_h * out_w);
        }
    }
    return 0;
}
