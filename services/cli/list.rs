use clap::Args;

use super::{
    answers::DraftAnswer,
    client::{Client, Connection},
    output::{print_page, shorten},
    page_flags::PageFlags,
};
use crate::{
    contract::{Cursor, DEFAULT_PAGE_ITEMS, DraftQuery, Page, Sort},
    domain::Status,
    support::visible::time_left,
};

#[derive(Args)]
pub struct Arguments {
    /// Such as pending, approved, rejected or expired [default: all]
    #[arg(long)]
    status: Option<Status>,
    #[arg(long)]
    kind: Option<String>,
    #[arg(long)]
    entity: Option<String>,
    #[arg(long)]
    source: Option<String>,
    /// Text in the entity, recipient, subject or body
    #[arg(long)]
    search: Option<String>,
    /// Only the drafts that you have taken
    #[arg(long)]
    mine: bool,
    /// Only the pending drafts on which your approval would count
    #[arg(long)]
    needs_me: bool,
    /// newest, or expiry for the pending drafts that expire soonest [default: newest]
    #[arg(long)]
    sort: Option<Sort>,
    #[command(flatten)]
    page: PageFlags<Cursor>,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments {
        status,
        kind,
        entity,
        source,
        search,
        mine,
        needs_me,
        sort,
        page: PageFlags { limit, cursor },
        connection,
    } = arguments;
    let (mine, needs_me) = (mine.then_some(true), needs_me.then_some(true));
    let query = DraftQuery {
        status,
        kind,
        entity,
        source,
        search,
        mine,
        needs_me,
        sort,
        limit,
        cursor,
        asker: None,
        last: None,
    };
    let page = full_page(&connection.as_user()?, query).await?;
    print_page(
        &page,
        connection.json,
        "No drafts.",
        &["ID", "STATUS", "REV", "KIND", "ENTITY", "TO", "LEFT", "TAKEN", "TEXT"],
        row,
    );
    Ok(())
}

/// The server searches only so far in one request, so this asks until the page is full or the drafts end.
async fn full_page(client: &Client, mut query: DraftQuery) -> anyhow::Result<Page<DraftAnswer>> {
    let wanted = query.limit.unwrap_or(DEFAULT_PAGE_ITEMS);
    let mut items = Vec::new();
    loop {
        let page: Page<DraftAnswer> = client.get("/v1/drafts", &query).await?;
        items.extend(page.items);
        let missing = wanted - items.len() as i64;
        match &page.next_cursor {
            Some(cursor) if query.search.is_some() && missing > 0 => {
                (query.cursor, query.limit) =
                    (Some(cursor.parse().map_err(anyhow::Error::msg)?), Some(missing));
            }
            _ => return Ok(Page { items, next_cursor: page.next_cursor }),
        }
    }
}

fn row(draft: &DraftAnswer) -> Vec<String> {
    let words = draft.subject.as_deref().or(draft.body.as_deref());
    let parts =
        Vec::from_iter(words.into_iter().chain(draft.arguments.as_ref().map(|object| object.as_str())));
    let text = if parts.is_empty() { "(not yet written)".to_owned() } else { parts.join(" ") };
    let quorum = draft.quorum.as_ref().filter(|_| draft.is_pending());
    let status = match quorum {
        Some(quorum) => format!("pending {}", quorum.score()),
        None => draft.status.to_string(),
    };
    vec![
        draft.id.to_string(),
        status,
        draft.revision.to_string(),
        draft.kind.clone(),
        shorten(&draft.entity, 24),
        recipients(draft),
        match draft.waits_until() {
            Some(due) => format!("due in {}", time_left(due)),
            None if draft.is_pending() => time_left(draft.expires_at),
            None => String::new(),
        },
        shorten(draft.taker().unwrap_or_default(), 16),
        shorten(&text, 40),
    ]
}

/// Shows `to`, and marks copies, since they could otherwise be overlooked.
fn recipients(draft: &DraftAnswer) -> String {
    let copies = [(" +cc", &draft.cc), (" +bcc", &draft.bcc)];
    let marks =
        String::from_iter(copies.into_iter().filter(|(_, copy)| copy.is_some()).map(|(mark, _)| mark));
    shorten(draft.to.as_deref().unwrap_or_default(), 32) + &marks
}
