//! Messages for people.

/// Prints a line on stderr. Unlike `eprintln!`, it carries on when nobody is reading, so that a
/// closed pipe cannot cost a run its results.
#[macro_export]
macro_rules! notice {
    ($($message:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($message)*);
    }};
}
