use std::{fs, path::PathBuf};

use anyhow::Context as _;
use clap::Args;

#[derive(Args)]
pub struct Arguments {
    directory: PathBuf,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    for (name, text) in crate::contract::schemas::files() {
        let path = arguments.directory.join(name);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
