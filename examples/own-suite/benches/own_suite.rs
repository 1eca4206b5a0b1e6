//! One Criterion group for each workload.

lanebench::suite_benches!(lanebench::registry().with(own_suite::EightSums));
