//! The lifecycle over real workers, and the paired timer over simulated ones.

mod lifecycle;
mod paired;
