//! A delivery as it was fixed at approval. It is stored with its task, and holds no secret.

use serde::{Deserialize, Serialize};
use url::Url;

use super::config::{MailServer, Method, Tls};

#[derive(Serialize, Deserialize)]
pub struct Parcel {
    pub at_most_once: bool,
    pub request: Request,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    Webhook(WebhookRequest),
    Mail(MailRequest),
}

#[derive(Serialize, Deserialize)]
pub struct WebhookRequest {
    /// `None` where the URL is a secret.
    pub base: Option<Url>,
    /// Follows the base's own path, and may end in a query.
    pub path: String,
    pub method: Method,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

#[derive(Serialize, Deserialize)]
pub struct MailRequest {
    pub server: MailServer,
    pub tls: Tls,
    pub from: String,
    pub to: Vec<String>,
    pub message: String,
}

impl WebhookRequest {
    /// Only the path and query of the base are set, so no text can change its host.
    pub fn url(&self, base: &Url) -> Url {
        let (path, query) = self.path.split_once('?').unwrap_or((&self.path, ""));
        let mut url = base.clone();
        if !path.is_empty() {
            url.set_path(&format!("{}/{}", base.path().trim_end_matches('/'), path.trim_start_matches('/')));
        }
        if !query.is_empty() {
            url.set_query(Some(&base.query().map_or(query.to_owned(), |own| format!("{own}&{query}"))));
        }
        url
    }
}
