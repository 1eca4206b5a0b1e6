//! One test for each workload.

lanebench::suite_tests!(lanebench::registry().with(own_suite::EightSums));
