//! A CSV file through `draftgate submit`.

use std::io::{BufWriter, Write};

use crate::{
    report::Report,
    rig::Rig,
    throughput::MAIN_FIGURE,
    usage,
    workload::{BODY_BYTES, KEYS, SOURCE_TOKEN, body},
};

pub async fn measure(report: &mut Report) -> anyhow::Result<()> {
    submit(report, 10_000).await?;
    let rate = submit(report, 100_000).await?;
    report.add("file", rate, "rows/s");
    report.compare("file", rate, MAIN_FIGURE);
    Ok(())
}

async fn submit(report: &mut Report, rows: u64) -> anyhow::Result<f64> {
    let rig = Rig::start().await?;
    let mut file = BufWriter::new(tempfile::NamedTempFile::with_suffix(".csv")?);
    writeln!(file, "entity,kind,version,body")?;
    for index in 0..rows {
        writeln!(
            file,
            "customer-{},reply,{},\"{}\"",
            index % KEYS,
            index / KEYS + 1,
            body(index, BODY_BYTES)
        )?;
    }
    file.flush()?;
    let started = std::time::Instant::now();
    let url = format!("--url=http://{}", rig.address);
    let megabytes = usage::run(
        rig.command("submit")
            .args(["--source=bench", "--token", SOURCE_TOKEN, &url])
            .arg(file.get_ref().path()),
    )
    .await?;
    rig.until_drained().await?;
    let rate = rows as f64 / started.elapsed().as_secs_f64();
    anyhow::ensure!(rig.stream("EVENTS").await?.messages == rows, "not every row made an event");
    report.add(format!("file of {rows} rows: peak memory of submit"), megabytes, "MB");
    Ok(rate)
}
