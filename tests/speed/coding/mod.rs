//! A seeded history with the shape of published ones: a few very large sessions, mostly tool output,
//! code with many escapes, images and subagents.

mod claude;
mod codex;
mod work;

use std::path::Path;

use self::work::Project;
use crate::Result;
use crate::corpus::{Corpus, RARE_WORD};

const SESSIONS: usize = 120;

/// The steps of the largest session. The second has half as many, the third a third, and so on.
const MOST_STEPS: usize = 2000;

pub(crate) fn write(home: &Path) -> Result {
    let mut corpus = Corpus::new();
    let project = Project::new(&mut corpus);
    for rank in 1..=SESSIONS {
        let mut turns = project.turns(&mut corpus, MOST_STEPS / rank);
        if rank % 40 == 0 {
            turns[0].prompt.extend([" ", RARE_WORD]);
        }
        let cwd = format!("/srv/project{}", rank % 7);
        let write = if rank % 5 == 0 {
            codex::write
        } else {
            claude::write
        };
        write(&mut corpus, home, &cwd, &turns)?;
    }
    Ok(())
}
