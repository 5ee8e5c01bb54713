//! Logs on stderr, one JSON object a line: `level`, `ts`, `logger`, `msg`, `error`, then context.

use std::fmt::{Debug, Write as _};
use std::io::Write as _;

use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber, span};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

/// Starts logging. `HOSTPLANE_LOG` sets the level of our own code; libraries stay silent, because
/// they may quote request bodies.
pub fn init(logger: &'static str) {
    let level = std::env::var("HOSTPLANE_LOG")
        .ok()
        .and_then(|level| level.parse().ok());
    let ours = Targets::new().with_target("hostplane", level.unwrap_or(Level::INFO));
    let subscriber = tracing_subscriber::registry()
        .with(JsonLines { logger })
        .with(ours);
    // Fails only if logging has been started already.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

struct JsonLines {
    logger: &'static str,
}

#[derive(Default)]
struct Fields(Vec<(&'static str, Value)>);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.0.push((field.name(), format!("{value:?}").into()));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.push((field.name(), value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.push((field.name(), value.into()));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.0.push((field.name(), value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.0.push((field.name(), value.into()));
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for JsonLines {
    fn on_new_span(&self, attributes: &span::Attributes, id: &span::Id, context: Context<S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event, context: Context<S>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        for span in context.event_scope(event).into_iter().flatten() {
            if let Some(Fields(inherited)) = span.extensions().get() {
                fields.0.extend(inherited.iter().cloned());
            }
        }
        fields
            .0
            .sort_by_key(|(name, _)| (*name != "message", *name != "error"));

        let mut line = format!(
            r#"{{"level":"{}","ts":"{:.0}","logger":"{}""#,
            event.metadata().level().as_str().to_ascii_lowercase(),
            jiff::Timestamp::now(),
            self.logger,
        );
        for (name, value) in &fields.0 {
            let name = if *name == "message" { "msg" } else { name };
            let _ = write!(line, r#","{name}":{value}"#);
        }
        line.push_str("}\n");
        // A closed stderr must not stop the program.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
