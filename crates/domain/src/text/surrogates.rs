//! Repairing lone UTF-16 surrogates in JSON. JavaScript writes a lone surrogate when it truncates a
//! string inside an emoji, and Rust strings cannot hold surrogates.

/// Replaces each `\u` escape of a lone surrogate with `\ufffd`, in place.
pub fn mend_surrogates(json: &mut [u8]) {
    let mut at = 0;
    while let Some(skipped) = json.iter().skip(at).position(|byte| *byte == b'\\') {
        at += skipped;
        at += match (escaped_code_unit(json, at), escaped_code_unit(json, at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => 12,
            (Some(0xd800..=0xdfff), _) => {
                json[at..at + 6].copy_from_slice(br"\ufffd");
                6
            }
            _ => 2,
        };
    }
}

fn escaped_code_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_lone_halves_are_replaced() {
        let mut json = br"\ud83d \ude00 \ud83d\ude00 \\ud83d \ud83d\ud83d \".to_vec();
        super::mend_surrogates(&mut json);
        assert_eq!(json, br"\ufffd \ufffd \ud83d\ude00 \\ud83d \ufffd\ufffd \");
    }
}
