use std::time::Duration;

use futures_util::{StreamExt, future::join_all};

use super::Diagnosis;
use crate::{
    broker::IfMissing,
    broker::{Broker, Outgoing},
    cli::settings::Servers,
    config::Config,
    contract::Stream,
};

const RIGHTS_FIX: &str = "give this user the rights of `services` in deploy/nats.conf";

/// Checks NATS, and returns the broker if the services could use it.
pub(super) async fn check(report: &mut Diagnosis, servers: &Servers, config: &Config) -> Option<Broker> {
    let broker = report.require(
        servers.broker(config).await,
        "check NATS_URL and the credentials, and that the server is up",
    )?;
    let is_cluster = check_server(report, &broker);
    let fix = "do as it says; if there was no answer, enable JetStream and check this user's rights";
    report.require(broker.ensure_streams(IfMissing::Fail).await, fix)?;
    report.ok("the streams exist, and cannot drop unread messages");
    let mut streams = Stream::REQUIRED.to_vec();
    match broker.ensure(&[Stream::Copies], IfMissing::Fail).await {
        Ok(()) => streams.push(Stream::Copies),
        Err(error) => report.warn(format!("a restore would lack files and cards: {error:#}"), RIGHTS_FIX),
    }
    for &stream in &streams {
        let (info, name) =
            (report.require(broker.existing_stream(stream).await, RIGHTS_FIX)?, broker.names.stream(stream));
        if is_cluster && info.config["num_replicas"] == 1 {
            report.warn(
                format!("{name} has one replica in a cluster"),
                "on NATS 2.10.27 or later, run `nats stream edit --replicas 3` on it",
            );
        }
        if broker.lacks_batches(stream, &info) {
            report.warn(
                format!(
                    "{name} takes no batches, so with `sync_interval: always` each message waits for the disk"
                ),
                "run `draftgate migrate` as a user who may update streams, or set `allow_atomic` on it",
            );
        }
        for (limit, used) in [("max_msgs", info.state.messages), ("max_bytes", info.state.bytes)] {
            if info.config[limit].as_u64().is_some_and(|most| used * 10 >= most * 9) {
                report.warn(
                    format!("{name} is at or near its {limit}"),
                    "raise the limit, or shorten [retention]",
                );
            }
        }
    }
    check_rights(report, &broker, &streams).await;
    Some(broker)
}

/// Checks the server, and returns whether it is part of a cluster.
fn check_server(report: &mut Diagnosis, broker: &Broker) -> bool {
    let server = broker.server();
    let version: Vec<u32> = server.version.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
    let name = format!("NATS {}", server.version);
    match version[..] {
        _ if version[..] < [2, 9, 10][..] => {
            report.problem(format!("{name} is too old"), "upgrade to 2.10.27 or later")
        }
        [2, 9, ..] => report.warn(
            format!("{name} can lose acknowledged messages in a power cut"),
            "upgrade, and set `sync_interval: always`",
        ),
        _ => report
            .ok(format!("{name} answers; whether it has `sync_interval: always` cannot be seen from here")),
    }
    match server.max_payload >> 20 {
        0 => report
            .problem("max_payload is below 1 MB, which a draft's event can need", "set `max_payload: 8MB`"),
        1..8 => {
            report.warn("max_payload is below 8 MB, so large webhooks are refused", "set `max_payload: 8MB`")
        }
        _ => {}
    }
    if !server.auth_required {
        report.warn(
            "NATS asks for no credentials, so whoever reaches it can approve",
            "start from deploy/nats.conf",
        );
    }
    server.cluster.is_some()
}

async fn check_rights(report: &mut Diagnosis, broker: &Broker, streams: &[Stream]) {
    // The probe claims to follow a message that does not exist. The stream refuses it, and that answer proves
    // the right to publish.
    let probe = |stream: Stream| Outgoing {
        subject: format!("{}.{}.doctor.probe", broker.names.prefix, stream.token()),
        follows: Some(u32::MAX.into()),
        ..Outgoing::default()
    };
    let (probes, problems) = (Vec::from_iter(streams.iter().copied().map(probe)), report.problems);
    for (probe, result) in probes.iter().zip(join_all(probes.iter().map(|probe| broker.publish(probe))).await)
    {
        report.require(
            result.map_err(|error| format!("cannot publish to {}: {error}", probe.subject)),
            RIGHTS_FIX,
        );
    }
    let subject = broker.names.result(&uuid::Uuid::new_v4().to_string());
    let echo = async {
        let mut results = broker.subscribe(subject.clone()).await.ok()?;
        broker.tell(subject.clone(), Default::default()).await;
        tokio::time::timeout(Duration::from_secs(2), results.next()).await.ok()?
    };
    report.require(echo.await.ok_or("cannot publish and subscribe to the results of commands"), RIGHTS_FIX);
    if report.problems == problems {
        report.ok("this user may publish to each stream, and exchange results");
    }
}
