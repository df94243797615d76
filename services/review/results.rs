//! Hears the approver's results through one subscription, which lasts only while requests wait for some.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_nats::Subscriber;
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{Mutex, oneshot};

use crate::broker::Broker;

const TIDY_INTERVAL: Duration = Duration::from_secs(1);

/// Those who wait on each subject. It is `None` while there is no subscription.
type Listeners = Mutex<Option<HashMap<String, Vec<oneshot::Sender<Bytes>>>>>;

#[derive(Default)]
pub(super) struct Results(Arc<Listeners>);

impl Results {
    /// Must come before the command is published.
    pub async fn listen_for(
        &self,
        broker: &Broker,
        command: &str,
    ) -> anyhow::Result<oneshot::Receiver<Bytes>> {
        let mut listeners = self.0.lock().await;
        if listeners.is_none() {
            tokio::spawn(hand_out(broker.subscribe(broker.names.result("*")).await?, self.0.clone()));
        }
        let (listener, result) = oneshot::channel();
        listeners.get_or_insert_default().entry(broker.names.result(command)).or_default().push(listener);
        Ok(result)
    }
}

async fn hand_out(mut results: Subscriber, listeners: Arc<Listeners>) {
    let mut tidying = tokio::time::interval_at(tokio::time::Instant::now() + TIDY_INTERVAL, TIDY_INTERVAL);
    loop {
        tokio::select! {
            Some(result) = results.next() => {
                let waiting = listeners.lock().await.as_mut().and_then(|all| all.remove(result.subject.as_str()));
                waiting.into_iter().flatten().for_each(|listener| _ = listener.send(result.payload.clone()));
            }
            _ = tidying.tick() => {
                let mut listeners = listeners.lock().await;
                let all = listeners.get_or_insert_default();
                all.retain(|_, waiting| {
                    waiting.retain(|listener| !listener.is_closed());
                    !waiting.is_empty()
                });
                if all.is_empty() {
                    *listeners = None;
                    return;
                }
            }
        }
    }
}
