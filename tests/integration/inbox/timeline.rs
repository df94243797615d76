//! A draft's timeline.
