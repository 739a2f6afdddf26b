//! Decoders for the JSON that agents print while they run.
