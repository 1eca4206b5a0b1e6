//! The real ncnn as a lanebench baseline.
