//! A request passes if it is signed as its provider signs and is fresh, whatever else its header lists.
//! No other request passes.

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use base64::{Engine, engine::general_purpose::STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use libfuzzer_sys::arbitrary::{Result, Unstructured};

use super::pick;
use crate::{
    config::{Config, Provider, Source, WebUrl},
    domain::Time,
    sources::signature::Verifier,
};

const NOW: i64 = 1_800_000_000;
const KEY: &str = "secret";
const KEY_IN_BASE64: &str = "whsec_c2VjcmV0";

struct Request {
    /// The first holds the signature.
    headers: Vec<(&'static str, String)>,
    signature: String,
    /// What stands between the entries, if the first header is a list.
    separator: Option<char>,
}

pub fn check(input: &[u8]) -> Result<()> {
    use Provider::*;
    let choices = &mut Unstructured::new(input);
    let provider = pick(choices, &[Github, Stripe, Shopify, Zendesk, Hubspot, StandardWebhooks])?;
    let (age, body, noise): (i16, &[u8], &str) = choices.arbitrary()?;
    let source = Source::signed_by(provider, if provider == StandardWebhooks { KEY_IN_BASE64 } else { KEY });
    let config = Config { public_url: Some(WebUrl("https://example.com")) };
    let verifier = Verifier::for_source(&config, "shop", &source).unwrap().unwrap();
    let passes = |headers: &[(&'static str, String)], body: &[u8]| {
        let header = |(name, value): &(&'static str, String)| {
            Some((HeaderName::from_static(name), HeaderValue::from_str(value).ok()?))
        };
        let headers = HeaderMap::from_iter(headers.iter().filter_map(header));
        verifier.verify(&headers, None, body, Time::from_timestamp_secs(NOW).unwrap()).is_ok()
    };

    let request = sign(provider, NOW - i64::from(age), body);
    let is_fresh = matches!(provider, Github | Shopify) || age.unsigned_abs() <= 300;
    assert_eq!(passes(&request.headers, body), is_fresh);
    assert!(!passes(&request.headers, &[body, b" "].concat()));

    if let Some(separator) = request.separator.filter(|_| noise.bytes().all(|byte| byte.is_ascii_graphic())) {
        let mut headers = request.headers.clone();
        headers[0].1 += &format!("{separator}{noise}");
        assert_eq!(passes(&headers, body), is_fresh, "{headers:?}");
    }
    for (index, (_, value)) in request.headers.iter().enumerate() {
        let mut headers = request.headers.clone();
        let (start, length) = (choices.choose_index(value.len())?, choices.int_in_range(0..=80)?);
        headers[index].1.replace_range(start..value.len().min(start + length), noise);
        let kept = if index == 0 { &request.signature } else { value };
        let is_kept = headers[index].1.to_lowercase().contains(&kept.to_lowercase());
        assert!(!passes(&headers, body) || (is_kept && is_fresh), "{headers:?}");
    }
    Ok(())
}

/// Signs as each provider does, and takes nothing from the library's table of them.
fn sign(provider: Provider, seconds: i64, body: &[u8]) -> Request {
    let mac = |before: &str, after: &str| {
        let mac = Hmac::<sha2::Sha256>::new_from_slice(KEY.as_bytes()).unwrap();
        mac.chain_update(before).chain_update(body).chain_update(after).finalize().into_bytes()
    };
    let (signature, headers, separator);
    match provider {
        Provider::Github => {
            (signature, separator) = (hex::encode(mac("", "")), None);
            headers = vec![("x-hub-signature-256", format!("sha256={signature}"))];
        }
        Provider::Stripe => {
            (signature, separator) = (hex::encode(mac(&format!("{seconds}."), "")), Some(','));
            headers = vec![("stripe-signature", format!("t={seconds},v1=00,v1={signature}"))];
        }
        Provider::Shopify => {
            (signature, separator) = (STANDARD.encode(mac("", "")), None);
            headers = vec![("x-shopify-hmac-sha256", signature.clone())];
        }
        Provider::Zendesk => {
            let time = Time::from_timestamp_secs(seconds).unwrap().format("%FT%TZ").to_string();
            (signature, separator) = (STANDARD.encode(mac(&time, "")), None);
            headers = vec![
                ("x-zendesk-webhook-signature", signature.clone()),
                ("x-zendesk-webhook-signature-timestamp", time),
            ];
        }
        Provider::Hubspot => {
            let millis = format!("{seconds}000");
            (signature, separator) =
                (STANDARD.encode(mac("POSThttps://example.com/v1/intake/shop", &millis)), None);
            headers =
                vec![("x-hubspot-signature-v3", signature.clone()), ("x-hubspot-request-timestamp", millis)];
        }
        _ => {
            (signature, separator) = (STANDARD.encode(mac(&format!("msg_1.{seconds}."), "")), Some(' '));
            headers = vec![
                ("webhook-signature", format!("v1,AAAA v1,{signature}")),
                ("webhook-id", "msg_1".to_owned()),
                ("webhook-timestamp", seconds.to_string()),
            ];
        }
    }
    Request { headers, signature, separator }
}
