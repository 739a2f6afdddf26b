//! Looking at a data directory as a host would, and holding that against the model.

use std::collections::{BTreeMap, BTreeSet};

use chatalog::Chatalog;
use chatalog::{Error, ListQuery, SearchQuery, SessionRow, Title};

use super::handle::uri;
use super::operation::{NOTE, Name};
use super::possibilities::Possibilities;
use super::reference::{Chat, ChatName, Session, State, Word};

/// How the product differs from the model.
pub(super) type Violation = String;
pub(super) type Model = BTreeMap<Name, Possibilities>;

/// A session as the list, its metadata, its chats and its conversation show it.
#[derive(Debug, PartialEq, Eq)]
struct View {
    title: Option<String>,
    note: Option<String>,
    is_archived: bool,
    is_read: bool,
    /// The id and title of each chat in its row.
    listed: Vec<(String, Option<String>)>,
    members: Vec<String>,
    /// The title and prompts of each member.
    chats: Vec<(String, Vec<String>)>,
}

#[expect(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
pub(super) fn failed(error: Error) -> Violation {
    format!("a call failed without a fault: {}", error.with_cause())
}

/// Narrows the model down to what the product shows.
pub(super) async fn compare(app: &Chatalog, model: &mut Model) -> Result<(), Violation> {
    let query = ListQuery::new().include_archived();
    let mut rows = app.list(query).await.map_err(failed)?.sessions;
    for (name, possibilities) in model {
        let seen = match rows.extract_if(.., |it| it.session == uri(name)).next() {
            Some(row) => Some(View::seen(app, row).await?),
            None => None,
        };
        let expected = |state: &State| state.session.as_ref().map(View::expected);
        let allowed: Vec<_> = possibilities.states().map(expected).collect();
        if !allowed.contains(&seen) {
            return Err(format!(
                "`{name}` is {seen:?}\nbut the model allows {allowed:?}"
            ));
        }
        possibilities.retain(|state| expected(state) == seen);
    }
    (rows.pop()).map_or(Ok(()), |row| Err(format!("{row:?} is listed too")))
}

/// Searches for all words of each session, and for each word that the model has `lost`.
pub(super) async fn compare_search(
    app: &Chatalog,
    model: &Model,
    lost: impl IntoIterator<Item = Word>,
) -> Result<(), Violation> {
    let spell = |words: BTreeSet<Word>| words.iter().map(Word::to_string).collect::<Vec<_>>();
    let mut cases: Vec<_> = (lost.into_iter().map(|it| (it.to_string(), None))).collect();
    for (name, session) in sessions(model) {
        let words = spell(searchable_words(session));
        cases.extend(words.chunks(64).map(|it| (it.join(" "), Some(uri(name)))));
    }
    for (text, expected) in cases {
        let found = app.search(SearchQuery::new(&text)).await.map_err(failed)?;
        let hits: Vec<_> = found.sessions.iter().map(|it| &it.row.session).collect();
        if hits != Vec::from_iter(&expected) || !found.problems.is_empty() {
            let problems = found.problems;
            return Err(format!("a search for `{text}` finds {hits:?} {problems:?}"));
        }
    }
    Ok(())
}

/// Each chat has one database, and there are no others.
pub(super) fn compare_databases(
    databases: &BTreeSet<String>,
    model: &Model,
) -> Result<(), Violation> {
    let chats: usize = sessions(model).map(|(_, it)| it.chats.len()).sum();
    if databases.len() != chats {
        return Err(format!("{chats} chats have the databases {databases:?}"));
    }
    Ok(())
}

/// After a comparison, the possible states of a session differ only in their tombstones.
pub(super) fn sessions(model: &Model) -> impl Iterator<Item = (Name, &Session)> {
    (model.iter()).filter_map(|(name, it)| Some((*name, it.states().next()?.session.as_ref()?)))
}

pub(super) fn searchable_words(session: &Session) -> BTreeSet<Word> {
    let chats = session.chats.iter();
    let words = chats.flat_map(|chat| chat.turns.iter().chain(&chat.title));
    words.chain(&session.title).copied().collect()
}

impl View {
    async fn seen(app: &Chatalog, row: SessionRow) -> Result<Self, Violation> {
        let session = app.session(&row.session);
        let conversation = session.conversation().await.map_err(failed)?;
        if !row.health.is_current() || !conversation.unreadable_chats.is_empty() {
            return Err(format!("{conversation:?} is not whole"));
        }
        let members = session.chats().await.map_err(failed)?;
        let metadata = session.metadata().await.map_err(failed)?;
        let text = |title: Option<Title>| title.map(|it| it.to_string());
        let content = |chat: chatalog::Chat| {
            let prompts = chat.turns.into_iter().map(|turn| turn.message.text);
            (chat.title, prompts.collect())
        };
        Ok(Self {
            title: text(row.title),
            note: (metadata.into_iter().find(|it| it.key == NOTE)).map(|it| it.value),
            is_archived: row.status.archived,
            is_read: !row.unread,
            listed: (row.chats.into_iter())
                .map(|it| (it.id.to_string(), text(it.title)))
                .collect(),
            members: members.iter().map(|it| it.id.to_string()).collect(),
            chats: conversation.chats.into_iter().map(content).collect(),
        })
    }

    fn expected(session: &Session) -> Self {
        let text = |word: Option<Word>| word.map(|it| it.to_string());
        let title = |chat: &Chat| chat.title.or(chat.turns.first().copied());
        let content = |chat: &Chat| {
            let prompts = chat.turns.iter().map(Word::to_string).collect();
            (text(title(chat)).unwrap_or_default(), prompts)
        };
        let chats = || session.chats.iter();
        let visible = || chats().filter(|it| it.name != ChatName::Subagent);
        Self {
            title: text(session.title.or(title(&session.chats[0]))),
            note: text(session.note),
            is_archived: session.is_archived,
            is_read: session.is_read,
            listed: visible()
                .filter(|_| visible().count() > 1)
                .map(|it| (it.name.to_string(), text(title(it))))
                .collect(),
            members: chats().map(|it| it.name.to_string()).collect(),
            chats: chats().map(content).collect(),
        }
    }
}
