//! Keeping a read small: once it holds enough, finished turns and raw records go to a temporary file.

mod file;

use std::borrow::Cow;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use chatalog_domain::{History, Spilled, Turn};
use chatalog_ports::{SpilledTurns, StoreError, StoreErrorKind};
use chatalog_sqlite_support::run_blocking;

use self::file::SpillFile;

/// How much one read keeps in memory. The tests spill everything.
const KEPT_BYTES: usize = if cfg!(test) { 1 } else { 8 << 20 };

/// The temporary file of one read. The default value keeps everything in memory.
///
/// A failure of the file is remembered, and [`finish`](Self::finish) fails the read with it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Spill(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    file: Option<SpillFile>,
    kept_bytes: usize,
    failure: Option<io::Error>,
}

/// A text that may have been moved out of memory.
pub(crate) enum Text {
    Kept(String),
    Spilled(Spill, Spilled),
}

impl Spill {
    /// The file is created in `folder` when it is first needed, and has no name.
    pub(crate) fn new(folder: &Path) -> Self {
        let file = Some(SpillFile::new(folder));
        Self(Arc::new(Mutex::new(State {
            file,
            ..State::default()
        })))
    }

    /// Reduces `turn` to its outline, unless there is still room for it in memory.
    pub(crate) fn offer_turn(&self, turn: &mut Turn) -> Option<Spilled> {
        let bytes = turn.size();
        self.offer(bytes, |file| file.write_turn(turn.take_content()))
    }

    pub(crate) fn offer_text(&self, text: Cow<'_, str>) -> Text {
        match self.offer(text.len(), |file| file.write_text(&text)) {
            Some(place) => Text::Spilled(self.clone(), place),
            None => Text::Kept(text.into_owned()),
        }
    }

    /// Gives an outline its content back.
    pub(crate) fn restore(&self, turn: &mut Turn, place: Spilled) {
        if let Some(content) = self.with_file(|file| file.read_turn(place)) {
            turn.restore_content(content);
        }
    }

    /// A turn of `history`, with its content.
    pub(crate) fn whole<'a>(&self, history: &History, turn: &'a Turn) -> Cow<'a, Turn> {
        let mut turn = Cow::Borrowed(turn);
        if let Some(place) = history.spilled.get(&turn.id) {
            self.restore(turn.to_mut(), *place);
        }
        turn
    }

    /// Gives all turns of `history` their content back.
    pub(crate) fn restore_all(&self, history: &mut History) {
        let read = |place: &Spilled| self.with_file(|file| file.read_turn(*place));
        history.restore(history.spilled.values().filter_map(read).collect());
    }

    /// Ends the read, and returns what loads its spilled turns.
    pub(crate) fn finish(self) -> io::Result<Arc<dyn SpilledTurns>> {
        let failure = self.lock().failure.take();
        failure.map_or(Ok(Arc::new(self)), Err)
    }

    fn offer(
        &self,
        bytes: usize,
        write: impl FnOnce(&mut SpillFile) -> io::Result<u64>,
    ) -> Option<Spilled> {
        let mut state = self.lock();
        if state.kept_bytes + bytes <= KEPT_BYTES {
            state.kept_bytes += bytes;
            return None;
        }
        drop(state);
        self.with_file(write)
            .map(|offset| Spilled { offset, bytes })
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut SpillFile) -> io::Result<T>) -> Option<T> {
        let mut state = self.lock();
        let done = work(state.file.as_mut()?);
        done.map_err(|error| state.failure = Some(error)).ok()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Text {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Kept(text) => text.len(),
            Self::Spilled(_, place) => place.bytes,
        }
    }

    pub(crate) fn get(&self) -> Cow<'_, str> {
        match self {
            Self::Kept(text) => text.into(),
            Self::Spilled(spill, place) => spill
                .with_file(|file| file.read_text(*place))
                .unwrap_or_default()
                .into(),
        }
    }
}

#[async_trait]
impl SpilledTurns for Spill {
    async fn load(&self, places: Vec<Spilled>) -> Result<Vec<Turn>, StoreError> {
        let spill = self.clone();
        let loaded = run_blocking(move || {
            let read = |place| spill.with_file(|file| file.read_turn(place));
            let turns = places.into_iter().filter_map(read).collect();
            spill.finish().map(|_| turns)
        });
        let loaded = loaded
            .await
            .unwrap_or_else(|stopped| Err(io::Error::other(stopped)));
        loaded.map_err(|error| {
            StoreError::new(StoreErrorKind::Unavailable, "a temporary file").because(error)
        })
    }
}
