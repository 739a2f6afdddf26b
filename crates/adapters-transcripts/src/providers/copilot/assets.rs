//! Images and other binary content, which events reference by the id of a `session.binary_asset`.

use std::collections::HashMap;

use crate::json::Object;
use crate::parse::lines::{self, LineStart};
use crate::problems::ReadProblems;
use crate::problems::verdict::Verdict;
use crate::scan::files::SourceFile;
use crate::spill::{Spill, Text};

/// Loads assets lazily. An asset is written once, anywhere in the log, so a lookup scans the part
/// that is being read, and then the whole file.
pub(super) struct Assets<'a> {
    file: &'a SourceFile,
    spill: Spill,
    /// The start of each scan that is still to be made, in reverse order.
    scans: Vec<LineStart>,
    by_id: HashMap<String, (String, Text)>,
    is_missing: bool,
}

/// A media type, and the content in Base64.
pub(super) type Asset = (String, String);

impl<'a> Assets<'a> {
    pub(super) fn new(file: &'a SourceFile, start: LineStart, spill: Spill) -> Self {
        let mut scans = vec![LineStart::default(), start];
        scans.dedup();
        Self {
            file,
            spill,
            scans,
            by_id: HashMap::new(),
            is_missing: false,
        }
    }

    /// The asset that an attachment or a binary result references.
    pub(super) fn named_by(&mut self, reference: &Object<'_>) -> Option<Asset> {
        let id = reference.text("assetId")?;
        while !self.by_id.contains_key(&id)
            && let Some(start) = self.scans.pop()
        {
            self.scan(start);
        }
        let found = self.by_id.get(&id);
        self.is_missing |= found.is_none() && !reference.has("data");
        found.map(|(kind, data)| (kind.clone(), data.get().into_owned()))
    }

    /// Whether a lookup has failed since the previous call.
    pub(super) fn take_missing(&mut self) -> bool {
        std::mem::take(&mut self.is_missing)
    }

    fn scan(&mut self, start: LineStart) {
        // Errors are ignored here, because the main read reports damage and missing assets.
        let _reported = lines::read_from(
            self.file,
            start,
            &mut ReadProblems::default(),
            |record, _| {
                if record.fields.str("type") == "session.binary_asset" {
                    let data = record.fields.object("data");
                    let content = data.text("data").map(|it| self.spill.offer_text(it.into()));
                    self.by_id
                        .extend(data.text("assetId").zip(data.text("mimeType").zip(content)));
                }
                Verdict::Used
            },
        );
    }
}
