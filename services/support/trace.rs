//! OpenTelemetry spans, exported if an OTLP endpoint is set, and free if not. Messages are worked
//! in batches, so each span names its parent by a W3C `traceparent`. No span holds a draft's text.

use std::{collections::HashMap, fmt::Display, sync::OnceLock};

use anyhow::Context as _;
pub use opentelemetry::trace::SpanKind;
use opentelemetry::{
    Context, KeyValue,
    propagation::TextMapPropagator,
    trace::{TraceContextExt, Tracer, TracerProvider},
};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider},
};

/// The trace header has this name in both HTTP and NATS.
pub const HEADER: &str = "traceparent";

static EXPORT: OnceLock<(SdkTracerProvider, SdkTracer)> = OnceLock::new();

pub fn start_exporting() -> anyhow::Result<()> {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if is_set("OTEL_EXPORTER_OTLP_ENDPOINT") || is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
        let exporter = SpanExporter::builder().with_http().build().context("cannot export traces")?;
        let resource = match is_set("OTEL_SERVICE_NAME") {
            true => Resource::builder(),
            false => Resource::builder().with_service_name("draftgate"),
        };
        let provider = SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(exporter)
            .build();
        let tracer = provider.tracer("draftgate");
        _ = EXPORT.set((provider, tracer));
    }
    Ok(())
}

pub async fn finish_exporting() {
    if let Some((provider, _)) = EXPORT.get() {
        _ = tokio::task::spawn_blocking(|| provider.shutdown()).await;
    }
}

pub fn is_on() -> bool {
    EXPORT.get().is_some()
}

/// A span of a trace, which ends when it is dropped.
pub struct Span(Option<Context>);

impl Span {
    pub fn start(name: &'static str, kind: SpanKind, parent: Option<&str>) -> Self {
        Self(EXPORT.get().map(|(_, tracer)| {
            let headers: HashMap<String, String> =
                parent.map(|parent| (HEADER.into(), parent.into())).into_iter().collect();
            let parent = TraceContextPropagator::new().extract(&headers);
            parent.with_span(tracer.span_builder(name).with_kind(kind).start_with_context(tracer, &parent))
        }))
    }

    pub fn note(&self, name: &'static str, value: impl Display) {
        if let Some(context) = &self.0 {
            context.span().set_attribute(KeyValue::new(name, value.to_string()));
        }
    }

    /// Returns the current `traceparent`. We always write it ourselves, so it is safe in any header.
    pub fn traceparent(&self) -> Option<String> {
        let mut headers = HashMap::new();
        TraceContextPropagator::new().inject_context(self.0.as_ref()?, &mut headers);
        headers.remove(HEADER)
    }

    pub fn header(&self) -> Option<(&'static str, String)> {
        Some((HEADER, self.traceparent()?))
    }
}
