//! The name of the folder in which Claude Code keeps the sessions of a working directory.

const MAX_LENGTH: usize = 200;

/// Each UTF-16 unit but an ASCII letter or digit becomes a dash. A long name is cut, and ends with the
/// path's hash in base 36.
pub(super) fn name(folder: &str) -> String {
    let plain = |unit| {
        char::from_u32(u32::from(unit))
            .filter(char::is_ascii_alphanumeric)
            .unwrap_or('-')
    };
    let name: String = folder.encode_utf16().map(plain).collect();
    if name.len() <= MAX_LENGTH {
        return name;
    }
    let hash = folder.encode_utf16().fold(0_i32, |hash, unit| {
        hash.wrapping_mul(31).wrapping_add(unit.into())
    });
    let rests = std::iter::successors(Some(hash.unsigned_abs()), |it| {
        Some(it / 36).filter(|it| *it > 0)
    });
    let digits: Vec<_> = rests
        .filter_map(|it| char::from_digit(it % 36, 36))
        .collect();
    format!(
        "{}-{}",
        &name[..MAX_LENGTH],
        digits.iter().rev().collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_only_letters_digits_and_dashes() {
        assert_eq!(name("/srv/my_shop.v2/é🛒"), "-srv-my-shop-v2----");
        assert_eq!(name(r"C:\Shop"), "C--Shop");
        assert!(name(&"/a".repeat(150)).starts_with(&format!("{}-", "-a".repeat(100))));
    }
}
