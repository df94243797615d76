//! The flags that say which source a file's rows stand for.

use anyhow::{Context as _, ensure};
use clap::Args;

use super::{dev::Profile, rows::Row, settings::ConfigFile};
use crate::common::{
    config::{Config, Name},
    mapping::{self, Item, Message, Meta},
    wire::FieldError,
};

#[derive(Args)]
pub struct Origin {
    #[arg(long, value_parser = |name: &str| Name::try_from(name.to_owned()))]
    pub source: Name,
    /// The `event` for the source's rules, where a webhook would name it in a header
    #[arg(long)]
    event: Option<String>,
    /// A header that the source's rules read
    #[arg(long, value_name = "NAME: VALUE", value_parser = parse_header)]
    header: Vec<(String, String)>,
}

fn parse_header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once(':').ok_or("expected NAME: VALUE")?;
    Ok((name.trim().to_lowercase(), value.trim().to_owned()))
}

impl Origin {
    pub fn meta(&self, is_csv: bool) -> Meta {
        let ours = [(Meta::EVENT, self.event.as_deref()), (Meta::FORMAT, is_csv.then_some("csv"))];
        let ours = ours.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        Meta(self.header.iter().cloned().chain(ours).collect())
    }

    /// The given config, or that of `dev`. It must have the source.
    pub fn config(&self, file: &ConfigFile) -> anyhow::Result<Config> {
        let path = file
            .config
            .clone()
            .or_else(|| Some(Profile::find()?.config))
            .context("give --config, or set DRAFTGATE_CONFIG")?;
        let config = Config::load(Some(&path))?;
        let known: Vec<&str> = config.sources.keys().map(String::as_str).collect();
        ensure!(
            known.contains(&self.source.0.as_str()),
            "{} has no source named {}; it has: {}",
            path.display(),
            self.source.0,
            known.join(", ")
        );
        Ok(config)
    }

    /// What the projector would make of a row if it were handed in now.
    pub fn map(&self, config: &Config, row: &Row) -> (Message, Vec<Item>) {
        let payload = row.json.clone().unwrap_or_default().into();
        let message = Message::handed_in(
            &self.source.0,
            &config.sources[&self.source.0],
            self.meta(row.is_csv),
            payload,
        );
        let items = match &row.json {
            Ok(_) => mapping::map(config, &message)
                .into_iter()
                .map(|item| item.unless_in_future(message.received_at))
                .collect(),
            Err(reason) => vec![FieldError::whole(reason).into()],
        };
        (message, items)
    }
}
