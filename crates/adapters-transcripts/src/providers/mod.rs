//! One module for each provider, with its folders, its reader and any decoder of live output.

pub(crate) mod claude;
mod cline;
mod codex;
pub(crate) mod copilot;
mod crush;
mod cursor;
mod droid;
mod gemini;
mod kilo;
mod kimi;
mod opencode;
mod pi;
mod qwen;
#[cfg(test)]
mod tests;
mod vibe;
pub(crate) mod vocabularies;
mod vscodechat;

use crate::dialect::InFolder;
use crate::source::Registration;

/// In the order of the providers' descriptors.
pub(crate) const ALL: &[Registration] = &[
    Registration::of::<claude::Claude>(),
    Registration::of::<codex::Codex>(),
    Registration::of::<copilot::Copilot>(),
    Registration::of::<gemini::Gemini>(),
    Registration::of::<opencode::OpenCode>(),
    Registration::of::<kilo::Kilo>(),
    Registration::of::<InFolder<pi::Pi>>(),
    Registration::of::<InFolder<qwen::Qwen>>(),
    Registration::of::<InFolder<cline::Cline>>(),
    Registration::of::<InFolder<droid::Droid>>(),
    Registration::of::<kimi::Kimi>(),
    Registration::of::<InFolder<vibe::Vibe>>(),
    Registration::of::<crush::Crush>(),
    Registration::of::<vscodechat::VsCodeChat>(),
    Registration::of::<cursor::Cursor>(),
];
