//! Places where the fault suite can crash a debug build. A release build has none.

/// Dies at once if the folder in `DRAFTGATE_FAIL_POINTS` holds a file of this name, and takes the file.
#[cfg(debug_assertions)]
pub fn pass(name: &str) {
    use std::{path::PathBuf, sync::LazyLock};

    static FOLDER: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| std::env::var_os("DRAFTGATE_FAIL_POINTS").map(PathBuf::from));
    if FOLDER.as_ref().is_some_and(|folder| std::fs::remove_file(folder.join(name)).is_ok()) {
        _ = nix::sys::signal::raise(nix::sys::signal::SIGKILL);
    }
}

#[cfg(not(debug_assertions))]
#[inline(always)]
pub fn pass(_: &str) {}
