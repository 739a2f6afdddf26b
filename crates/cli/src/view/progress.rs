//! The progress bar of an import.

use std::sync::{Arc, OnceLock};

use chatalog::ImportProgress;
use indicatif::{ProgressBar, ProgressStyle};

/// A progress bar on stderr. It is created at the first progress report.
#[derive(Clone, Default)]
pub(crate) struct Progress(Arc<OnceLock<ProgressBar>>);

impl Progress {
    pub(crate) fn show(&self, step: &ImportProgress) {
        let bar = self.0.get_or_init(ProgressBar::no_length);
        let use_template = |template| {
            if let Ok(style) = ProgressStyle::with_template(template) {
                bar.set_style(style.progress_chars("=> "));
            }
        };
        match *step {
            ImportProgress::Waiting => {
                use_template("Waiting for another import to finish");
                bar.tick();
            }
            ImportProgress::Reading { done, total, .. } => {
                if bar.length().is_none() {
                    use_template("Importing [{wide_bar}] {human_pos}/{human_len}");
                }
                bar.set_length(total as u64);
                bar.set_position(done as u64);
            }
            _ => {}
        }
    }

    pub(crate) fn clear(&self) {
        if let Some(bar) = self.0.get() {
            bar.finish_and_clear();
        }
    }
}
