//! Finding the end of a JSON string, a block of bytes at a time.
//!
//! Most of a transcript is code in strings, with an escape every twenty bytes. A parser that stops at
//! each of them takes three times as long. Here a block becomes bit masks, and escapes cost no branch.

use wide::u8x32;

const BLOCK: usize = 32;
const EVEN_BITS: u64 = 0x5555_5555_5555_5555;

/// The position after the string whose opening quote is at `start`. With `VALIDATES`, returns `None`
/// if the string has a control character or an invalid escape.
#[inline]
pub(super) fn string_end<const VALIDATES: bool>(json: &[u8], start: usize) -> Option<usize> {
    // Bit 0 says whether the next block starts with an escaped byte.
    let (mut at, mut carry) = (start + 1, 0);
    while at < json.len() {
        let block = load(&json[at..]);
        let mask = |byte| u64::from(block.simd_eq(u8x32::splat(byte)).to_bitmask());
        let (quotes, backslashes) = (mask(b'"'), mask(b'\\'));
        let escaped = escaped_bytes(backslashes & !carry) | carry;
        let closing = quotes & !escaped;
        if VALIDATES {
            let inside = closing.wrapping_sub(1) & !closing & u64::from(u32::MAX);
            let controls = block.min(u8x32::splat(0x1f)).simd_eq(block).to_bitmask();
            let unusual = escaped & !(quotes | backslashes | mask(b'n') | mask(b't'));
            if u64::from(controls) & inside != 0 || !are_escapes(&json[at..], unusual & inside) {
                return None;
            }
        }
        if closing != 0 {
            return Some(at + closing.trailing_zeros() as usize + 1);
        }
        (at, carry) = (at + BLOCK, escaped >> BLOCK);
    }
    None
}

/// The first block of `bytes`, filled up with spaces.
#[inline]
fn load(bytes: &[u8]) -> u8x32 {
    let padded = || {
        let mut block = [b' '; BLOCK];
        block[..bytes.len()].copy_from_slice(bytes);
        block
    };
    u8x32::from_array(bytes.first_chunk().map_or_else(padded, |block| *block))
}

/// The mask of the escaped bytes: those after the first, third or fifth backslash of a run, and so on.
#[inline]
fn escaped_bytes(backslashes: u64) -> u64 {
    let followers = backslashes << 1;
    let odd_starts = backslashes & !followers & !EVEN_BITS;
    // Adding its first bit clears a run, which leaves the runs that start at an even position.
    let after_even_runs = (backslashes + odd_starts) << 1;
    (EVEN_BITS ^ after_even_runs) & followers
}

/// Whether the less common escapes are valid. `positions` has a bit for each.
#[inline]
fn are_escapes(bytes: &[u8], mut positions: u64) -> bool {
    while positions != 0 {
        match bytes.get(positions.trailing_zeros() as usize..) {
            Some([b'/' | b'b' | b'f' | b'r', ..]) => {}
            Some([b'u', a, b, c, d, ..])
                if [a, b, c, d].iter().all(|it| it.is_ascii_hexdigit()) => {}
            _ => return false,
        }
        positions &= positions - 1;
    }
    true
}
