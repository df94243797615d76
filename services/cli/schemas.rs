use std::{fs, path::PathBuf};

use anyhow::Context as _;
use clap::Args;

use super::serve::openapi;
use crate::contract::schemas;

#[derive(Args)]
pub struct Arguments {
    directory: PathBuf,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    for (name, text) in schemas::files(openapi()) {
        let path = arguments.directory.join(name);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{openapi, schemas};

    #[test]
    fn the_committed_schemas_are_up_to_date() {
        for (path, generated) in schemas::files(openapi()) {
            let committed =
                std::fs::read_to_string(format!("{}/proto-schemas/{path}", env!("CARGO_MANIFEST_DIR")));
            assert!(
                committed.is_ok_and(|text| text == generated),
                "{path} is out of date; run `make schemas`"
            );
        }
    }

    /// Validators do not know the format `uint32`.
    #[test]
    fn token_counts_state_their_maximum() {
        let counts = &openapi()["components"]["schemas"]["Usage"]["properties"];
        assert_eq!(counts["input_tokens"]["maximum"], u32::MAX);
        assert_eq!(counts["output_tokens"]["maximum"], u32::MAX);
    }
}
