//! What the API says about pauses, budgets and model use.

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{Pause, limits};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Guards {
    pub pauses: Vec<Pause>,
    /// Those of the listed kinds and of the rules, without the ones for each recipient.
    pub budgets: Vec<BudgetUse>,
    /// Those that `[defaults.budget]` gives to each unlisted kind that has drafts.
    #[serde(default)]
    pub default_budgets: Vec<BudgetUse>,
    /// Those that are counted apart for each recipient or each other kind, and so have no one use.
    #[serde(default)]
    pub budget_limits: Vec<BudgetLimit>,
    /// For the last 30 days.
    pub model_usage: Vec<ModelUsage>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct PauseRequest {
    /// None means every kind.
    #[schemars(pattern(limits::NAME_PATTERN))]
    pub kind: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct BudgetUse {
    pub name: String,
    pub used: i64,
    pub limit: u32,
    /// The length of the sliding window, such as `1h`.
    pub per: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct BudgetLimit {
    pub name: String,
    pub limit: u32,
    /// The length of the sliding window, such as `1h`.
    pub per: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ModelUsage {
    /// In UTC.
    pub day: NaiveDate,
    pub model: String,
    pub kind: String,
    pub calls: i64,
    pub input_tokens: i64,
    pub output_tokens: i64,
}
