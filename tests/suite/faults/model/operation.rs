//! What a host can ask for, and how a handle carries it out.

use std::collections::BTreeMap;

use chatalog::{
    DeleteOutcome, Error, ImportOptions, ListQuery, NewChat, NewSession, ProviderId, Result,
    SearchQuery, SessionUpdate, TurnId, WriteOutcome, keys,
};

use super::handle::{Handle, turn, uri};
use super::possibilities::{Event, Verdict};
use super::reference::{Change, ChatName, Transcript, Word};

/// A key of the host's own.
pub(super) const NOTE: &str = "host.note";

/// A session's id.
pub(super) type Name = &'static str;
pub(super) type Transcripts = BTreeMap<Name, Transcript>;

#[derive(Debug, Clone)]
pub(super) enum Operation {
    On(Name, Change),
    Import(Transcripts),
    List,
    Search,
    Reconcile,
    Rebuild,
    /// A rebuild after the catalog's files have been removed.
    RebuildLost,
}

/// How an operation ended.
#[derive(Debug)]
pub(super) struct Outcome {
    pub(super) verdict: Verdict,
    /// A failure, or something left undone. Either needs a fault to explain it.
    pub(super) trouble: Option<String>,
}

impl Operation {
    /// What it means for one session.
    pub(super) fn events(&self, session: Name, verdict: Verdict) -> Vec<Event> {
        let change = match self {
            Self::On(name, change) if *name == session => Some(change.clone()),
            Self::Import(all) => all.get(session).cloned().map(Change::Import),
            _ => None,
        };
        change.map_or_else(Vec::new, |it| Event::of(it, verdict))
    }

    /// Whether these operations of another handle give it cause to report a problem: what it is
    /// about to read or create may vanish or appear.
    pub(super) fn minds(&self, rivals: &[Self]) -> bool {
        use Change::{Create, Delete, RemoveChat};
        let interferes = |it: &Self| matches!(it, Self::On(_, Create(_) | Delete | RemoveChat(_)));
        !matches!(self, Self::On(..)) && rivals.iter().any(interferes)
    }

    pub(super) async fn perform(&self, handle: &Handle) -> Outcome {
        let (verdict, trouble) = match Box::pin(self.attempt(handle)).await {
            // An import with problems does not say which conversations it has stored.
            Ok(Some(problems)) if matches!(self, Self::Import(_)) => {
                (Verdict::Unknown, Some(problems))
            }
            Ok(Some(undone))
                if matches!(self, Self::On(_, Change::Delete | Change::RemoveChat(_))) =>
            {
                (Verdict::Promised, Some(undone))
            }
            Ok(undone) => (Verdict::Acknowledged, undone),
            Err(error @ Error::Store(_)) => (Verdict::Unknown, Some(error.with_cause())),
            Err(_) if matches!(self, Self::On(..)) => (Verdict::Refused, None),
            Err(error) => (Verdict::Refused, Some(error.with_cause())),
        };
        Outcome { verdict, trouble }
    }

    /// Returns what a success says was left undone.
    async fn attempt(&self, handle: &Handle) -> Result<Option<String>> {
        let app = &handle.app;
        Ok(match self {
            Self::On(name, change) => Box::pin(change_session(handle, name, change)).await?,
            Self::Import(transcripts) => {
                (handle.surroundings.transcripts.lock().unwrap()).clone_from(transcripts);
                let mut problems = Box::pin(app.import(ImportOptions::new())).await?.problems;
                problems.pop().map(|it| it.to_string())
            }
            Self::List => app.list(ListQuery::new()).await.map(|_| None)?,
            Self::Search => app
                .search(SearchQuery::new("done"))
                .await?
                .problems
                .pop()
                .map(|it| it.to_string()),
            Self::Reconcile => app.reconcile().await?.failed.pop().map(|it| it.to_string()),
            Self::Rebuild | Self::RebuildLost => Box::pin(app.rebuild())
                .await?
                .problems
                .pop()
                .map(|it| it.to_string()),
        })
    }
}

async fn change_session(handle: &Handle, name: Name, change: &Change) -> Result<Option<String>> {
    let (app, session) = (&handle.app, handle.app.session(&uri(name)));
    let chat = |name: ChatName| session.chat(name.to_string().parse().unwrap());
    *handle.surroundings.next_id.lock().unwrap() = match *change {
        Change::AddChat(id) | Change::Fork(_, id) => Some(id),
        _ => None,
    };
    let undone = |outcome| match outcome {
        DeleteOutcome::Removed => None,
        unfinished => Some(format!("{unfinished:?}")),
    };
    let outcome = match *change {
        Change::Create(title) => {
            let new = NewSession::new(ProviderId::claude()).id(name.parse()?);
            app.create_session(new.title(&title.to_string()))
                .await?
                .outcome
        }
        Change::Rename(title) => session.rename(&title.to_string()).await?,
        Change::Archive(flag) => session.set(&keys::ARCHIVED, &flag).await?,
        Change::MarkRead(flag) => session.set(&keys::READ, &flag).await?,
        Change::Note(note) => {
            let unset = SessionUpdate::new().unset(NOTE);
            let set = |it: Word| SessionUpdate::new().set_text(NOTE, it.to_string());
            session.update(note.map_or(unset, set)).await?
        }
        Change::Append(name, word) => chat(name).append_turn(turn(word)).await?,
        Change::Truncate(name, last) => {
            let last = last.map(|it| TurnId::new(it.to_string()));
            chat(name).truncate(last.as_ref()).await?
        }
        Change::AddChat(title) => {
            let new = NewChat::new().title(title.to_string());
            session.add_chat(new).await?.outcome
        }
        Change::Fork(name, _) => chat(name).fork(None, NewChat::new()).await?.outcome,
        Change::MoveChat(name, position) => chat(name).move_to(position).await?,
        Change::RenameChat(name, title) => chat(name).rename(&title.to_string()).await?,
        Change::RemoveChat(name) => return chat(name).remove().await.map(undone),
        Change::Delete => return session.delete().await.map(undone),
        Change::Restore => return app.restore(&uri(name).to_string()).await.map(|_| None),
        Change::Import(_) | Change::ImportChat(..) | Change::Admit => {
            unreachable!("it is a part of another operation")
        }
    };
    let is_done = matches!(outcome, WriteOutcome::Listed | WriteOutcome::Unchanged);
    Ok((!is_done).then(|| format!("{outcome:?}")))
}
