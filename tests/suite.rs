//! One test for each workload of the suite.

lanebench::suite_tests!(lanebench::registry());
