//! One module for each provider, with its folders, its reader and any decoder of live output.

pub(crate) mod claude;
mod codex;
pub(crate) mod copilot;
mod gemini;
mod opencode;
#[cfg(test)]
mod tests;
pub(crate) mod vocabularies;

use crate::source::Registration;

/// In the order of the providers' descriptors.
pub(crate) const ALL: &[Registration] = &[
    Registration::of::<claude::Claude>(),
    Registration::of::<codex::Codex>(),
    Registration::of::<copilot::Copilot>(),
    Registration::of::<gemini::Gemini>(),
    Registration::of::<opencode::OpenCode>(),
];
