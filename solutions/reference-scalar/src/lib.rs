//! The scalar loops that define the right answer in lanebench.
