//! Estimates Arm cycles for lanebench on any machine.
