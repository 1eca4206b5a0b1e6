// The ncnn contract for conv2d. A candidate defines this one function, and returns 0 on success.
#pragma once

#include "mat.h"
#include "option.h"

namespace ncnn {

// bottom_blob is already padded, and top_blob already allocated. Both are (c, h, w), with channels
// cstep elements apart. weight_data is flat [C_out][C_in][Kh][Kw]; an empty bias_data means no bias.
int convolution_kernel(const Mat& bottom_blob, Mat& top_blob, const Mat& weight_data, const Mat& bias_data,
                       int kernel_w, int kernel_h, int stride_w, int stride_h, int dilation_w, int dilation_h,
                       int activation_type, const Mat& activation_params, const Option& opt);

} // namespace ncnn
