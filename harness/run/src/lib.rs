//! The lanebench worker, checker and timer.
