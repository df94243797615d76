//! Fixes a delivery at approval. What cannot be delivered is refused here, while a person can mend it.

use lettre::message::{Mailboxes, Message, SinglePart};

use crate::common::{
    config::{Destination, Endpoint, HeaderSetting, MailServer, Method},
    domain::{CloudEvent, Draft, Refusal, RefusalCode, json, limits},
    parcel::{MailRequest, Parcel, Request, WebhookRequest},
    template::Variables,
};

const HEADER_BYTES: usize = 8 * 1024;
/// The least that RFC 5321 has a server accept.
const MOST_RECIPIENTS: usize = 100;

fn invalid(field: &str, cause: impl std::fmt::Display) -> Refusal {
    RefusalCode::Invalid.because(limits::clip(&format!("{field}: {cause}"), limits::REASON_BYTES))
}

pub(super) fn pack(destination: &Destination, draft: &Draft) -> Result<Parcel, Refusal> {
    let request = match &destination.smtp {
        Some(server) => Request::Mail(mail(destination, server, draft)?),
        None => Request::Webhook(webhook(destination, draft)?),
    };
    Ok(Parcel { at_most_once: destination.at_most_once, request })
}

/// A webhook with no body template posts the send itself, which exists only after the decision.
pub(super) fn seal(mut parcel: Parcel, send: &CloudEvent<&Draft>) -> Parcel {
    if let Request::Webhook(request) = &mut parcel.request
        && request.body.is_empty()
    {
        request.body = json::to_string(send);
    }
    parcel
}

fn webhook(destination: &Destination, draft: &Draft) -> Result<WebhookRequest, Refusal> {
    let variables = Variables::of_draft(draft);
    let path = destination.path.as_ref().map_or(Ok(String::new()), |template| template.url_path(&variables));
    let path = path.map_err(|error| invalid("the destination's path", error))?;
    if path.split('?').take(1).flat_map(|path| path.split('/')).any(|segment| matches!(segment, "." | "..")) {
        return Err(invalid(
            "the destination's path",
            "a field is \".\" or \"..\", which would lead elsewhere",
        ));
    }
    // Not the CloudEvents media type, which many receivers would not parse as JSON.
    let mut headers = vec![("content-type".to_owned(), "application/json".to_owned())];
    for (name, setting) in &destination.headers {
        let HeaderSetting::Template(template) = setting else { continue };
        let field = format!("the destination's header {name}");
        let value = template.text(&variables).map_err(|error| invalid(&field, error))?;
        if value.contains(char::is_control) || value.len() > HEADER_BYTES {
            return Err(invalid(&field, format!("must be one line of at most {HEADER_BYTES} bytes")));
        }
        headers.push((name.clone(), value));
    }
    let body = destination.body.as_ref().map_or(Ok(String::new()), |template| template.json(&variables));
    Ok(WebhookRequest {
        base: match &destination.webhook {
            Some(Endpoint::Url(url)) => Some(url.0.clone()),
            _ => None,
        },
        method: destination.method.unwrap_or(Method::Post),
        body: body.map_err(|error| invalid("the destination's body", error))?,
        path,
        headers,
    })
}

fn mail(destination: &Destination, server: &MailServer, draft: &Draft) -> Result<MailRequest, Refusal> {
    let to = draft.to.as_deref().ok_or_else(|| invalid("to", "is required for mail"))?;
    let subject = draft.subject.as_deref().unwrap_or_default();
    if let Some((field, _)) =
        [("to", to), ("subject", subject)].into_iter().find(|(_, text)| text.contains(['\r', '\n']))
    {
        return Err(invalid(field, "must be one line"));
    }
    let recipients =
        to.parse::<Mailboxes>().ok().filter(|list| (1..=MOST_RECIPIENTS).contains(&list.iter().count()));
    let recipients = recipients.ok_or_else(|| {
        invalid(
            "to",
            format!("{} is not a mail address, or a list of up to {MOST_RECIPIENTS}", limits::quote(to)),
        )
    })?;
    let from = destination.sender().map_err(|error| invalid("the destination", error))?;

    let builder = Message::builder()
        .message_id(Some(format!("<{}@{}>", draft.id, from.email.domain())))
        .date(draft.decided_at.unwrap_or(draft.updated_at).into())
        .from(from.clone())
        .subject(subject);
    let builder = recipients.iter().cloned().fold(builder, |builder, recipient| builder.to(recipient));
    let message = builder
        .singlepart(SinglePart::plain(draft.body.clone().unwrap_or_default()))
        .map_err(|error| invalid("to", error))?;
    Ok(MailRequest {
        server: server.clone(),
        tls: destination.tls(),
        from: from.email.to_string(),
        to: recipients.iter().map(|recipient| recipient.email.to_string()).collect(),
        message: String::from_utf8(message.formatted()).map_err(|error| invalid("body", error))?,
    })
}
