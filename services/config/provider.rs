//! What each provider does, as data: how it signs, and where it names its event.

use serde::Deserialize;

use crate::{
    domain::{OnTie, named_enum},
    support::signing::Algorithm,
};

named_enum! {
    Provider {
        Github = "github",
        Stripe = "stripe",
        Shopify = "shopify",
        Zendesk = "zendesk",
        Hubspot = "hubspot",
        StandardWebhooks = "standard-webhooks",
        Cloudevents = "cloudevents",
        Hmac = "hmac",
    }
}

named_enum! {
    #[derive(Default)]
    Encoding { #[default] Hex = "hex", Base64 = "base64" }
}

named_enum! {
    #[derive(Default)]
    TimestampFormat { #[default] Seconds = "seconds", Millis = "millis", Rfc3339 = "rfc3339" }
}

/// How a sender signs its webhooks. It comes from `[sources.*.hmac]` or from a built-in provider.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Scheme {
    /// The header that holds one or more signatures.
    pub header: String,
    /// The text before each signature, such as `sha256=`.
    pub prefix: String,
    pub algorithm: Algorithm,
    pub encoding: Encoding,
    /// What is signed, with `{body}`, `{timestamp}`, `{id}` and `{url}` filled in.
    pub signed: Option<String>,
    pub timestamp_header: Option<String>,
    /// This is set when the timestamp is one of several parts of its header.
    pub timestamp_prefix: String,
    pub timestamp_format: TimestampFormat,
    pub event_header: Option<String>,
    pub event_field: Option<String>,
    pub id_header: Option<String>,
    pub id_field: Option<String>,
}

impl Scheme {
    pub fn signed(&self) -> &str {
        self.signed.as_deref().unwrap_or("{body}")
    }

    pub(super) fn check(&self) -> anyhow::Result<()> {
        anyhow::ensure!(!self.header.is_empty(), "hmac.header is required");
        anyhow::ensure!(self.signed().contains("{body}"), "hmac.signed must hold {{body}}");
        anyhow::ensure!(
            self.signed().contains("{timestamp}") == self.timestamp_header.is_some(),
            "hmac.timestamp_header and a {{timestamp}} in hmac.signed go together"
        );
        Ok(())
    }
}

impl Provider {
    pub(super) fn scheme(self) -> Scheme {
        let text = |text: &str| Some(text.to_owned());
        let named_in_body = Scheme { event_field: text("type"), id_field: text("id"), ..Scheme::default() };
        match self {
            Self::Github => Scheme {
                header: "x-hub-signature-256".into(),
                prefix: "sha256=".into(),
                event_header: text("x-github-event"),
                id_header: text("x-github-delivery"),
                ..Scheme::default()
            },
            Self::Stripe => Scheme {
                header: "stripe-signature".into(),
                prefix: "v1=".into(),
                signed: text("{timestamp}.{body}"),
                timestamp_header: text("stripe-signature"),
                timestamp_prefix: "t=".into(),
                ..named_in_body
            },
            Self::Shopify => Scheme {
                header: "x-shopify-hmac-sha256".into(),
                encoding: Encoding::Base64,
                event_header: text("x-shopify-topic"),
                id_header: text("x-shopify-webhook-id"),
                ..Scheme::default()
            },
            Self::Zendesk => Scheme {
                header: "x-zendesk-webhook-signature".into(),
                encoding: Encoding::Base64,
                signed: text("{timestamp}{body}"),
                timestamp_header: text("x-zendesk-webhook-signature-timestamp"),
                timestamp_format: TimestampFormat::Rfc3339,
                ..named_in_body
            },
            Self::Hubspot => Scheme {
                header: "x-hubspot-signature-v3".into(),
                encoding: Encoding::Base64,
                signed: text("POST{url}{body}{timestamp}"),
                timestamp_header: text("x-hubspot-request-timestamp"),
                timestamp_format: TimestampFormat::Millis,
                event_field: text("subscriptionType"),
                ..Scheme::default()
            },
            Self::StandardWebhooks => Scheme {
                header: "webhook-signature".into(),
                prefix: "v1,".into(),
                encoding: Encoding::Base64,
                signed: text("{id}.{timestamp}.{body}"),
                timestamp_header: text("webhook-timestamp"),
                event_field: text("type"),
                id_header: text("webhook-id"),
                ..Scheme::default()
            },
            Self::Cloudevents => Scheme { event_field: text("type"), ..Scheme::default() },
            Self::Hmac => Scheme::default(),
        }
    }

    /// Headers that rules need, besides the event's name and id.
    pub(super) fn other_headers(self) -> &'static [&'static str] {
        match self {
            Self::Shopify => &["x-shopify-shop-domain", "x-shopify-triggered-at"],
            _ => &[],
        }
    }

    /// The default for a tie. Where a provider's versions are whole seconds, two real changes often share
    /// one.
    pub(super) fn on_tie(self) -> OnTie {
        match self {
            Self::Github | Self::Stripe | Self::Shopify | Self::Zendesk => OnTie::Revise,
            _ => OnTie::Keep,
        }
    }
}
