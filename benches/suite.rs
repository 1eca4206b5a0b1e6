//! One Criterion group for each workload of the suite.

lanebench::suite_benches!(lanebench::registry());
