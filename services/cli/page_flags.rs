use std::{error::Error, str::FromStr};

use clap::Args;

/// The flags of a command that prints one page of a list.
#[derive(Args)]
pub struct PageFlags<C>
where
    C: FromStr + Clone + Send + Sync + 'static,
    C::Err: Into<Box<dyn Error + Send + Sync>>,
{
    /// Up to 500 [default: 50]
    #[arg(long)]
    pub limit: Option<i64>,
    /// Continue after an earlier page
    #[arg(long, value_parser = |text: &str| text.parse::<C>())]
    pub cursor: Option<C>,
}
