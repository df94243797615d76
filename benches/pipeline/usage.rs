//! A process's CPU time and memory, where there is a `/proc`.

use std::{fs, process::Command, time::Duration};

const TICKS_PER_SECOND: f64 = 100.0;

/// With its children, living and ended.
pub fn cpu_seconds(pid: u32) -> Option<f64> {
    let mut ticks = 0;
    for process in fs::read_dir("/proc").ok()?.flatten() {
        let stat = fs::read_to_string(process.path().join("stat")).unwrap_or_default();
        let Some((_, after_name)) = stat.rsplit_once(") ") else { continue };
        let fields: Vec<u64> = after_name.split(' ').map(|field| field.parse().unwrap_or(0)).collect();
        if process.file_name() == pid.to_string().as_str() || fields[1] == u64::from(pid) {
            ticks += fields[11..15].iter().sum::<u64>();
        }
    }
    Some(ticks as f64 / TICKS_PER_SECOND)
}

pub fn peak_megabytes(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().trim_end_matches(" kB").parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// Runs the command to its end, and returns its peak memory in megabytes.
pub async fn run(command: &mut Command) -> anyhow::Result<f64> {
    let (mut process, mut megabytes) = (command.spawn()?, f64::NAN);
    while process.try_wait()?.is_none() {
        megabytes = peak_megabytes(process.id()).unwrap_or(megabytes);
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    anyhow::ensure!(process.wait()?.success(), "{:?} failed", command.get_args().next());
    Ok(megabytes)
}
