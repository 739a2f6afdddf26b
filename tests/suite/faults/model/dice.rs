//! Random steps.

use fastrand::Rng;

use super::comparison::Model;
use super::injector::{Fault, FaultKind, Moment};
use super::operation::{Name, Operation, Transcripts};
use super::reference::{Change, ChatName, Word};
use super::world::{HANDLES, SESSIONS, Step};

/// The sessions that an agent writes transcripts of.
const TRANSCRIBED: [Name; 2] = ["x", "y"];

pub(super) struct Dice {
    pub(super) random: Rng,
    pub(super) transcripts: Transcripts,
    words: u32,
}

impl Dice {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            random: Rng::with_seed(seed),
            transcripts: Transcripts::new(),
            words: 0,
        }
    }

    /// A step without a fault. Its rivals are about the same session.
    pub(super) fn step(&mut self, model: &Model) -> Step {
        let session = self.random.choice(SESSIONS).unwrap();
        let operation = match self.random.u8(..40) {
            0 => Operation::RebuildLost,
            _ => self.operation(model, session),
        };
        let rivals = 0..self.random.usize(1..=2);
        Step {
            handle: self.random.usize(..HANDLES),
            operation,
            fault: None,
            rivals: rivals.map(|_| self.operation(model, session)).collect(),
        }
    }

    pub(super) fn fault(&mut self, operation: &Operation) -> Fault {
        let moment = self.random.choice([Moment::Before, Moment::After]).unwrap();
        let kind = match self.random.u8(..4) {
            0 => FaultKind::Error(moment),
            1 => FaultKind::Crash(moment),
            2 => FaultKind::PowerCut(self.random.u64(..8)),
            _ => FaultKind::Stall,
        };
        let usual_calls = match operation {
            Operation::Import(_) | Operation::Rebuild | Operation::RebuildLost => 45,
            _ => 14,
        };
        let call = self.random.usize(..usual_calls);
        Fault { call, kind }
    }

    fn operation(&mut self, model: &Model, session: Name) -> Operation {
        match self.random.u8(..20) {
            0..3 => Operation::Import(self.grow_transcripts()),
            3 => Operation::Reconcile,
            4 => {
                use Operation::{List, Rebuild, Search};
                self.random.choice([List, Search, Rebuild]).unwrap()
            }
            _ => Operation::On(session, self.change(model, session)),
        }
    }

    fn change(&mut self, model: &Model, name: Name) -> Change {
        let (word, states) = (self.word(), model[name].states().collect::<Vec<_>>());
        let random = &mut self.random;
        let Some(session) = &random.choice(states).unwrap().session else {
            return match random.u8(..6) {
                0 => Change::Rename(word),
                1 | 2 => Change::Restore,
                _ => Change::Create(word),
            };
        };
        let chat = random.choice(&session.chats).unwrap();
        let further = random.choice(&session.chats[1..]).unwrap_or(chat).name;
        // An import brings back what is cut from a chat that its transcript still has.
        let is_imported = TRANSCRIBED.contains(&name) && !matches!(chat.name, ChatName::Peer(_));
        match random.u8(..22) {
            0 => Change::Create(word),
            1 => Change::Rename(word),
            2 => Change::Archive(random.bool()),
            3 | 4 => Change::MarkRead(random.u8(..4) > 0),
            5 => Change::Note(random.bool().then_some(word)),
            6 | 7 if !is_imported => {
                let last = random.choice(&chat.turns).filter(|_| random.bool());
                Change::Truncate(chat.name, last.copied())
            }
            8 | 9 => Change::AddChat(word),
            10 => Change::Fork(chat.name, word),
            11 => Change::MoveChat(further, random.usize(..3)),
            12 | 13 => Change::RenameChat(chat.name, word),
            14 | 15 => Change::RemoveChat(further),
            16 | 17 => Change::Delete,
            18 => Change::Restore,
            _ => Change::Append(chat.name, word),
        }
    }

    fn grow_transcripts(&mut self) -> Transcripts {
        for name in TRANSCRIBED {
            let (turn, subagent_turn) = (self.word(), self.word());
            if self.random.bool() {
                let transcript = self.transcripts.entry(name).or_default();
                transcript.turns.push(turn);
                (transcript.subagent_turns).extend(self.random.bool().then_some(subagent_turn));
            }
        }
        self.transcripts.clone()
    }

    fn word(&mut self) -> Word {
        self.words += 1;
        Word(self.words)
    }
}
