//! The one message that a chat tool other than Slack gets for a draft. Each tool has its own way to
//! mention people, so it holds no text from the source.

use serde_json::{Value, json};
use url::Url;

use crate::{config::ChatFormat, domain::Draft};

/// Discord's flag against a preview of the link, which would show the sign-in page.
const SUPPRESS_EMBEDS: u32 = 1 << 2;

pub(super) fn format_for(webhook: &Url) -> ChatFormat {
    let host = format!(".{}", webhook.host_str().unwrap_or_default());
    let is_at = |domains: [&str; 2]| domains.iter().any(|domain| host.ends_with(domain));
    // Under `/slack`, Discord takes Slack's shape.
    if is_at([".discord.com", ".discordapp.com"]) && !webhook.path().ends_with("/slack") {
        ChatFormat::Discord
    } else if is_at([".logic.azure.com", ".api.powerplatform.com"]) {
        ChatFormat::Teams
    } else {
        ChatFormat::Text
    }
}

pub(super) fn render(format: ChatFormat, draft: &Draft, link: Option<&str>) -> Value {
    let place = link.map_or_else(|| draft.id.to_string(), str::to_owned);
    let text = format!("A draft of kind {} waits for review: {place}", draft.kind);
    match format {
        ChatFormat::Text => json!({"text": text}),
        ChatFormat::Discord => {
            json!({"content": text, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS})
        }
        ChatFormat::Teams => {
            let open =
                link.map(|link| json!({"type": "Action.OpenUrl", "title": "Open in the inbox", "url": link}));
            let card = json!({
                "type": "AdaptiveCard",
                "version": "1.2",
                "body": [{"type": "TextBlock", "text": text, "wrap": true}],
                "actions": Vec::from_iter(open),
            });
            let attachment =
                json!({"contentType": "application/vnd.microsoft.card.adaptive", "content": card});
            // A flow that the user built has the same hosts, and reads `text`.
            json!({"type": "message", "attachments": [attachment], "text": text})
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_tells_the_format() {
        for (url, expected) in [
            ("https://discord.com/api/webhooks/1/a", ChatFormat::Discord),
            ("https://discord.com/api/webhooks/1/a/slack", ChatFormat::Text),
            ("https://prod-1.westeurope.logic.azure.com:443/workflows/a?sig=b", ChatFormat::Teams),
            ("https://a.b.environment.api.powerplatform.com/powerautomate/a", ChatFormat::Teams),
            ("https://chat.notdiscord.com/hooks/a", ChatFormat::Text),
        ] {
            assert_eq!(format_for(&url.parse().unwrap()), expected, "{url}");
        }
    }
}
