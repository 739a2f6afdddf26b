//! Images and other binary content, which events reference by the id of a `session.binary_asset`.

use std::collections::HashMap;

use crate::json::Object;
use crate::parse::lines;
use crate::problems::ReadProblems;
use crate::problems::verdict::Verdict;
use crate::scan::files::SourceFile;

/// Loads assets lazily. An asset is written once, anywhere in the log, so the first lookup scans
/// the whole file.
pub(super) struct Assets<'a> {
    file: &'a SourceFile,
    by_id: Option<HashMap<String, Asset>>,
    is_missing: bool,
}

/// A media type, and the content in Base64.
pub(super) type Asset = (String, String);

impl<'a> Assets<'a> {
    pub(super) fn new(file: &'a SourceFile) -> Self {
        Self {
            file,
            by_id: None,
            is_missing: false,
        }
    }

    /// The asset that an attachment or a binary result references.
    pub(super) fn named_by(&mut self, reference: &Object<'_>) -> Option<Asset> {
        let id = reference.text("assetId")?;
        let found = self.by_id.get_or_insert_with(|| read(self.file)).get(&id);
        self.is_missing |= found.is_none() && !reference.has("data");
        found.cloned()
    }

    /// Whether a lookup has failed since the previous call.
    pub(super) fn take_missing(&mut self) -> bool {
        std::mem::take(&mut self.is_missing)
    }
}

fn read(file: &SourceFile) -> HashMap<String, Asset> {
    let mut by_id = HashMap::new();
    // Errors are ignored here, because the main read reports damage and missing assets.
    let _reported = lines::read(file, &mut ReadProblems::default(), |record, _| {
        if record.fields.str("type") == "session.binary_asset" {
            let data = record.fields.object("data");
            let asset = data.text("mimeType").zip(data.text("data"));
            by_id.extend(data.text("assetId").zip(asset));
        }
        Verdict::Used
    });
    by_id
}
