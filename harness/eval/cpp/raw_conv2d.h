// The raw contract for conv2d, with every size as an argument. Tensors are dense NCHW and OIHW, the kernel
// pads, and bias may be null. A candidate defines either name, and returns 0 on success.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

typedef int lanebench_raw_conv2d(const float* input, float* output, const float* weight, const float* bias, int N,
                                 int C_in, int H, int W, int C_out, int Kh, int Kw, int Sh, int Sw, int Dh, int Dw,
                                 int pad_top, int pad_left, int activation_type, const float* activation_params,
                                 int activation_count);
lanebench_raw_conv2d armbench_entry_conv2d, kernelshift_entry_conv2d, armbench_conv2d_kernel;

#ifdef __cplusplus
}
#endif
