//! Stores values as JSON in a Zstandard frame with a checksum.

use std::cell::RefCell;
use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::bulk::Compressor;
use zstd::stream::read::Decoder;
use zstd::zstd_safe::{CParameter, DCtx, ResetDirective};

/// The fastest level that still uses entropy coding. Higher levels gain little on single turns.
const LEVEL: i32 = 1;

/// Allowing shorter matches takes 20% more time and saves under 3% of the size.
const SHORTEST_MATCH: u32 = 7;

/// Room for most turns, so that their JSON is not copied as it grows.
const USUAL_BYTES: usize = 64 << 10;

pub(crate) fn compress_value(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut json = Vec::with_capacity(USUAL_BYTES);
    serde_json::to_writer(&mut json, value)?;
    compress(&json)
}

pub(crate) fn compress(json: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        /// Reused, because creating a compressor costs more than compressing a typical turn.
        static COMPRESSOR: RefCell<Option<Compressor<'static>>> = const { RefCell::new(None) };
    }
    COMPRESSOR.with_borrow_mut(|slot| {
        if let Some(compressor) = slot {
            return compressor.compress(json);
        }
        let mut compressor = Compressor::new(LEVEL)?;
        compressor.include_checksum(true)?;
        compressor.set_parameter(CParameter::MinMatch(SHORTEST_MATCH))?;
        slot.insert(compressor).compress(json)
    })
}

/// Decompresses and parses a frame. Returns `None` if the frame or its JSON is damaged.
pub(crate) fn decompress<T: DeserializeOwned>(frame: &[u8]) -> Option<T> {
    serde_json::from_slice(&decompress_bytes(frame)?).ok()
}

pub(crate) fn decompress_bytes(frame: &[u8]) -> Option<Vec<u8>> {
    thread_local! {
        static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
    }
    let mut json = Vec::new();
    CONTEXT.with_borrow_mut(|context| {
        // An earlier, damaged frame may have left the context in the middle of a stream.
        context.reset(ResetDirective::SessionOnly).ok()?;
        let mut decoder = Decoder::with_context(frame, context);
        decoder.read_to_end(&mut json).ok()
    })?;
    Some(json)
}
