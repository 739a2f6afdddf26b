//! Checking that text is JSON, without recursion and without building anything.

use super::strings::string_end;

/// Reads the values of one text. A method that returns `None` has found it malformed.
pub(super) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    /// The closing brackets of the arrays and objects that are open.
    open: Vec<u8>,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            text,
            at: 0,
            open: Vec::new(),
        }
    }

    /// Reads an object, and visits each key and value as raw text.
    pub(super) fn object(&mut self, mut visit: impl FnMut(&'a str, &'a str)) -> Option<()> {
        self.expect(b'{')?;
        if self.expect(b'}').is_some() {
            return Some(());
        }
        loop {
            visit(self.key()?, self.value()?);
            if self.expect(b',').is_none() {
                return self.expect(b'}');
            }
        }
    }

    /// Reads a value, and returns its raw text.
    pub(super) fn value(&mut self) -> Option<&'a str> {
        self.peek()?;
        let start = self.at;
        loop {
            if self.enter()? && self.leave()? {
                return self.text.get(start..self.at);
            }
            if self.open.last() == Some(&b'}') {
                self.key()?;
            }
        }
    }

    pub(super) fn end(&mut self) -> Option<()> {
        self.peek().is_none().then_some(())
    }

    /// Reads the start of a value. Returns whether that was all of it.
    fn enter(&mut self) -> Option<bool> {
        let closing = match self.peek()? {
            b'{' => b'}',
            b'[' => b']',
            b'"' => return self.string().map(|_| true),
            _ => return self.scalar().map(|()| true),
        };
        self.at += 1;
        let is_empty = self.expect(closing).is_some();
        if !is_empty {
            self.open.push(closing);
        }
        Some(is_empty)
    }

    /// Reads the closing brackets after a value, up to a comma. Returns whether all are closed.
    fn leave(&mut self) -> Option<bool> {
        while let Some(&closing) = self.open.last() {
            if self.expect(b',').is_some() {
                return Some(false);
            }
            self.expect(closing)?;
            self.open.pop();
        }
        Some(true)
    }

    fn key(&mut self) -> Option<&'a str> {
        self.peek().filter(|it| *it == b'"')?;
        let key = self.string()?;
        self.expect(b':').map(|()| key)
    }

    fn string(&mut self) -> Option<&'a str> {
        let start = self.at;
        self.at = string_end::<true>(self.text.as_bytes(), start)?;
        self.text.get(start..self.at)
    }

    fn scalar(&mut self) -> Option<()> {
        let rest = &self.text.as_bytes()[self.at..];
        let literals: [&[u8]; 3] = [b"null", b"true", b"false"];
        let after_literal = literals.iter().find_map(|it| rest.strip_prefix(*it));
        self.at = self.text.len() - after_literal.or_else(|| after_number(rest))?.len();
        Some(())
    }

    /// Skips white space, and returns the next byte.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    fn expect(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.at += 1)
    }
}

/// What follows the number that `bytes` start with.
fn after_number(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = match bytes.strip_prefix(b"-").unwrap_or(bytes) {
        [b'0', b'0'..=b'9', ..] => return None,
        integer => after_digits(integer)?,
    };
    if let [b'.', fraction @ ..] = rest {
        rest = after_digits(fraction)?;
    }
    match rest {
        [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => {
            after_digits(exponent)
        }
        _ => Some(rest),
    }
}

fn after_digits(bytes: &[u8]) -> Option<&[u8]> {
    let count = bytes.iter().take_while(|it| it.is_ascii_digit()).count();
    (count > 0).then(|| &bytes[count..])
}
