//! The command line: one file for each command, and the few things that they share.

mod answers;
mod approve;
mod ask;
mod attachments;
mod audit;
mod blocks;
mod check;
mod client;
mod decide;
mod details;
mod dev;
mod doctor;
mod erase;
mod guards;
mod held;
mod history;
mod ids;
mod list;
mod mail_flags;
mod map;
mod map_request;
mod map_summary;
mod mcp;
mod migrate;
mod outcomes;
mod output;
mod page_flags;
mod polls;
mod ready;
mod remap;
mod replay;
mod report;
mod reset;
mod schemas;
mod serve;
mod settings;
mod show;
mod snapshots;
mod source_flags;
mod status;
mod submit;
mod whoami;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::{contract::AdminVerb, domain::Verb, support::visible};

/// Automations propose messages, a person approves them, and each approved message is released once.
#[derive(Parser)]
#[command(name = "draftgate", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start a private NATS and Postgres, and serve on them
    Dev(dev::Arguments),
    /// Run the named services, or all
    Serve(serve::Arguments),
    /// Apply migrations and create the streams
    Migrate(migrate::Arguments),
    /// Hand in a file, and report what became of each row
    Submit(submit::Arguments),
    /// Serve MCP on standard input and output, by way of a running server
    Mcp(mcp::Arguments),
    /// Propose, wait for the decision, and print what was approved; exits 0 only on approval
    #[command(after_help = ask::EXIT_CODES)]
    Ask(ask::Arguments),
    /// Preview the keys, versions and drafts that a file maps to; needs no server
    Map(map::Arguments),
    /// Prove on sample files that a source's mapping is safe to rerun; sends nothing
    Check(check::Arguments),
    /// Show whose token this is, and what is within its reach
    Whoami(client::Connection),
    /// List drafts, newest first or by expiry
    List(list::Arguments),
    /// Show a draft and its history
    Show(show::Arguments),
    /// List decided drafts, the latest decision first
    History(history::ListArguments),
    /// Write who decided on which content and what came of it, as CSV or JSON Lines
    Export(history::export::Arguments),
    /// Show how drafts ended and how long people took, by kind and source
    Stats(history::StatsArguments),
    /// Run an auto-approval condition over past drafts; changes nothing
    TryRule(history::try_rule::Arguments),
    /// Save a draft's attachments
    Download(attachments::Download),
    /// Approve the revision that you saw of each draft, which releases its send
    Approve(approve::Arguments),
    /// Reject a draft
    Reject(decide::WithReason),
    /// Change a pending draft; with no field given, in your editor
    Edit(decide::Change),
    /// Make an expired draft pending again
    Reopen(decide::Target),
    /// Make a new pending draft from one that was rejected, withdrawn or cancelled, or has failed
    Redo(decide::Redo),
    /// Ask the kind's model for another text
    Redraft(decide::Redraft),
    /// Tell the other reviewers that you are looking after a draft; it locks nothing
    Take(decide::Target),
    /// Leave a taken draft to anyone again
    GiveBack(decide::Target),
    /// Leave a note in a draft's history
    Note(decide::Note),
    /// Deliver a failed send again
    Retry(decide::Target),
    /// Stop a send that has not left
    Cancel(decide::WithReason),
    /// Record that a send has arrived; sends nothing
    Sent(decide::DeliveryReport),
    /// Record that a send has failed, which stops its attempts
    Failed(decide::FailureReport),
    /// Refuse approvals and start no delivery, until `resume`
    Pause(guards::Arguments),
    /// Lift a pause; with no kind, every pause
    Resume(guards::Arguments),
    /// Stop all contact with a recipient, and cancel their undelivered sends
    Block(blocks::Switch),
    /// Lift a recipient's block
    Unblock(blocks::Switch),
    /// List the hashes of blocked recipients, or ask about one address
    Blocks(blocks::List),
    /// Show pauses, budget use and model use
    Guards(client::Connection),
    /// List what became of the items handed in: why was there no draft?
    Outcomes(outcomes::Arguments),
    /// Hand in invalid or ignored messages again, after fixing the config
    Replay(replay::Arguments),
    /// Give a source's pending drafts the text of today's rules
    Remap(remap::Arguments),
    /// Clear a key's mark, so that lower versions are accepted again
    Reset(reset::Arguments),
    /// Show each poll's last good run and last error
    Polls(client::Connection),
    /// Show what each source's last snapshot withdrew, or confirm one that is held
    Snapshots(snapshots::Arguments),
    /// Show the backlog, pending drafts, polls, failures and pauses
    Status(client::Connection),
    /// Check the config, the servers, the streams and our rights, and say how to fix each finding
    Doctor(settings::Deployment),
    /// Work on the config file
    #[command(subcommand)]
    Config(doctor::config::Command),
    /// Ask the process at DRAFTGATE_LISTEN whether it is ready; exits 0 if so
    Ready(serve::Listen),
    /// Compare the projection with the log; exits 0 when they agree
    Verify(settings::Deployment),
    /// Fold the log again and repair the projection; sends nothing
    Rebuild(audit::Rebuild),
    /// List the approved drafts that wait for an admin after a loss of data
    Held(client::Connection),
    /// Let held sends go
    Release(held::Selection),
    /// Remove one entity's or one recipient's text from the database and the streams
    Erase(erase::Arguments),
    /// Print a script that completes commands and flags
    Completions { shell: clap_complete::Shell },
    /// Write the JSON Schema, OpenAPI and AsyncAPI documents
    #[command(hide = true)]
    Schemas(schemas::Arguments),
}

/// Runs the `draftgate` command line on the process's arguments.
pub fn run() -> ExitCode {
    let Arguments { command } = Arguments::parse();
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is quick to build")]
    let tls_provider = rustls::crypto::ring::default_provider();
    _ = tls_provider.install_default();
    let result = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let result = runtime.block_on(dispatch(command));
        // A thread that is still reading standard input must not keep the process.
        runtime.shutdown_background();
        result
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", visible::reveal(&format!("{error:#}")));
            error.downcast_ref().map_or(ExitCode::FAILURE, |ask::NotApproved(code, ..)| ExitCode::from(*code))
        }
    }
}

async fn dispatch(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Dev(arguments) => dev::run(arguments).await,
        Command::Serve(arguments) => serve::run(arguments).await,
        Command::Migrate(arguments) => migrate::run(arguments).await,
        Command::Submit(arguments) => submit::run(arguments).await,
        Command::Mcp(arguments) => mcp::run(arguments).await,
        Command::Ask(arguments) => ask::run(arguments).await,
        Command::Map(arguments) => map::run(arguments).await,
        Command::Check(arguments) => check::run(arguments).await,
        Command::Outcomes(arguments) => outcomes::run(arguments).await,
        Command::Replay(arguments) => replay::run(arguments).await,
        Command::Remap(arguments) => remap::run(arguments).await,
        Command::Reset(arguments) => reset::run(arguments).await,
        Command::Polls(connection) => polls::run(connection).await,
        Command::Whoami(connection) => whoami::run(connection).await,
        Command::Snapshots(arguments) => snapshots::run(arguments).await,
        Command::List(arguments) => list::run(arguments).await,
        Command::Show(arguments) => show::run(arguments).await,
        Command::History(arguments) => history::list(arguments).await,
        Command::Export(arguments) => history::export::run(arguments).await,
        Command::Stats(arguments) => history::stats(arguments).await,
        Command::TryRule(arguments) => history::try_rule::run(arguments).await,
        Command::Download(arguments) => attachments::download(arguments).await,
        Command::Approve(arguments) => approve::run(arguments).await,
        Command::Reject(arguments) => decide::with_reason(Verb::Reject, arguments).await,
        Command::Edit(arguments) => decide::change(Verb::Edit, arguments).await,
        Command::Reopen(arguments) => decide::plain(Verb::Reopen, arguments).await,
        Command::Redo(arguments) => decide::redo(arguments).await,
        Command::Redraft(arguments) => decide::redraft(arguments).await,
        Command::Take(arguments) => decide::plain(Verb::Take, arguments).await,
        Command::GiveBack(arguments) => decide::plain(Verb::GiveBack, arguments).await,
        Command::Note(arguments) => decide::note(arguments).await,
        Command::Retry(arguments) => decide::plain(Verb::Retry, arguments).await,
        Command::Cancel(arguments) => decide::with_reason(Verb::Cancel, arguments).await,
        Command::Sent(arguments) => decide::sent(arguments).await,
        Command::Failed(arguments) => decide::failed(arguments).await,
        Command::Pause(arguments) => guards::switch(AdminVerb::Pause, arguments).await,
        Command::Resume(arguments) => guards::switch(AdminVerb::Resume, arguments).await,
        Command::Block(arguments) => blocks::switch(AdminVerb::Block, arguments).await,
        Command::Unblock(arguments) => blocks::switch(AdminVerb::Unblock, arguments).await,
        Command::Blocks(arguments) => blocks::list(arguments).await,
        Command::Guards(connection) => guards::show(connection).await,
        Command::Ready(listen) => ready::run(listen).await,
        Command::Verify(arguments) => audit::verify(arguments).await,
        Command::Rebuild(arguments) => audit::rebuild(arguments).await,
        Command::Held(connection) => held::list(connection).await,
        Command::Release(arguments) => held::release(arguments).await,
        Command::Erase(arguments) => erase::run(arguments).await,
        Command::Status(connection) => status::run(connection).await,
        Command::Doctor(deployment) => doctor::run(deployment).await,
        Command::Config(command) => doctor::config::run(command),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "draftgate", &mut script);
            output::print(String::from_utf8(script)?);
            Ok(())
        }
        Command::Schemas(arguments) => schemas::run(&arguments),
    }
}
