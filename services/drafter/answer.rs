//! Finds the text or the error in a model's answer. The APIs answer 200 for text that is cut short
//! or refused, so only an answer that says it is complete counts.

use serde_json::Value;

use crate::{
    config::ModelApi,
    domain::{Usage, limits},
};

/// What models put around their reasoning, which a server with no parser for it leaves in the text.
const REASONING_TAGS: &[(&str, &str)] = &[
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("[think]", "[/think]"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
];

pub(super) struct ApiError {
    pub status: u16,
    pub message: String,
    pub is_out_of_credit: bool,
}

/// A gateway sends its 200 before the model starts, so an error can come under that status too.
pub(super) fn error(status: u16, answer: &Value) -> Option<ApiError> {
    let choice = &answer["choices"][0];
    let error = [&answer["error"], &answer[0]["error"], &choice["error"]]
        .into_iter()
        .find(|error| error.is_object() || error.as_str().is_some_and(|text| !text.is_empty()));
    let has_failed = error.is_some() || choice["finish_reason"] == "error";
    let error = error.unwrap_or(answer);
    let status = match (status, error["code"].as_u64()) {
        (200..300, _) if !has_failed => return None,
        (200..300, Some(code @ 400..600)) => code as u16,
        (200..300, _) => 502,
        _ => status,
    };
    let message = match [&error["message"], &error["detail"]].into_iter().find(|part| !part.is_null()) {
        Some(Value::String(message)) => message.clone(),
        Some(structure) => structure.to_string(),
        None => error.as_str().unwrap_or_default().to_owned(),
    };
    Some(ApiError {
        status,
        message: limits::clip(&message, 300),
        is_out_of_credit: error["code"] == "insufficient_quota" || error["type"] == "insufficient_quota",
    })
}

pub(super) fn usage(api: ModelApi, answer: &Value) -> Usage {
    let fields = match api {
        ModelApi::OpenAi => ["prompt_tokens", "completion_tokens"],
        ModelApi::Anthropic => ["input_tokens", "output_tokens"],
    };
    let [input_tokens, output_tokens] = fields
        .map(|field| answer["usage"][field].as_u64().and_then(|count| count.try_into().ok()).unwrap_or(0));
    Usage { input_tokens, output_tokens }
}

pub(super) fn text(api: ModelApi, answer: &Value) -> Result<String, String> {
    let (message, stop_reason) = match api {
        ModelApi::OpenAi => (&answer["choices"][0]["message"], &answer["choices"][0]["finish_reason"]),
        ModelApi::Anthropic => (answer, &answer["stop_reason"]),
    };
    if let Some(refusal) = message["refusal"].as_str().filter(|refusal| !refusal.is_empty()) {
        return Err(format!("the model refused: {refusal}"));
    }
    check_complete(stop_reason.as_str())?;
    let whole = match &message["content"] {
        Value::Array(chunks) => {
            let texts = chunks.iter().filter(|chunk| chunk["type"] == "text");
            texts.filter_map(|chunk| chunk["text"].as_str()).collect()
        }
        content => content.as_str().unwrap_or_default().to_owned(),
    };
    match REASONING_TAGS.iter().try_fold(whole, without_reasoning)?.trim() {
        "" => Err("the model's text is empty".into()),
        text => Ok(text.to_owned()),
    }
}

fn check_complete(stop_reason: Option<&str>) -> Result<(), String> {
    Err(match stop_reason {
        Some("stop" | "eos" | "eos_token" | "end_turn" | "stop_sequence") => return Ok(()),
        Some(reason @ ("length" | "model_length" | "max_tokens" | "model_context_window_exceeded")) => {
            format!("the model's text was cut short ({reason})")
        }
        Some(reason @ ("content_filter" | "refusal")) => format!("the model refused ({reason})"),
        Some(reason) => format!("the model stopped before it had finished ({reason})"),
        None => "the answer does not say that it is complete; are `api` and `base_url` right?".to_owned(),
    })
}

fn without_reasoning(text: String, &(opening, closing): &(&str, &str)) -> Result<String, String> {
    // This copy has the same byte offsets as the text.
    let lower = text.to_ascii_lowercase();
    let (mut kept, mut start) = (String::new(), 0);
    for (end, _) in lower.match_indices(closing) {
        match lower[start..end].find(opening) {
            Some(length) => kept.push_str(&text[start..start + length]),
            // Some chat templates put the opening tag into the prompt.
            None => kept.clear(),
        }
        start = end + closing.len();
    }
    if lower[start..].contains(opening) {
        return Err(format!("the model's reasoning has no end: {opening} is never closed"));
    }
    Ok(kept + &text[start..])
}
