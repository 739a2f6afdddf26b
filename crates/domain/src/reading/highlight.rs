//! Finding the comments, strings, numbers and keywords in code.
//!
//! One small lexer serves every language. Real grammars would be more exact, but add megabytes to
//! the program, and conversations mostly hold fragments that do not parse anyway.

/// What a piece of code is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token {
    /// None of the others.
    Plain,
    /// A comment.
    Comment,
    /// A quoted text.
    String,
    /// A number, or a constant such as `true`.
    Literal,
    /// A reserved word.
    Keyword,
    /// A name that is being called.
    Function,
}

/// How a family of languages is written.
#[derive(Debug)]
pub struct Syntax {
    /// The names of the languages, and the extensions of their files.
    names: &'static str,
    /// The start and the end of each kind of comment.
    comments: &'static [(&'static str, &'static str)],
    quotes: &'static [&'static str],
    keywords: &'static str,
}

const LITERALS: &str = "true, false, null, nil, None, True, False, undefined, NULL";
const SLASHES: &[(&str, &str)] = &[("//", "\n"), ("/*", "*/")];
const HASH: &[(&str, &str)] = &[("#", "\n")];

const SYNTAXES: &[Syntax] = &[
    Syntax {
        names: "rust, rs",
        comments: SLASHES,
        quotes: &["\""],
        keywords: "as, async, await, break, const, continue, crate, dyn, else, enum, extern, fn, for, \
            if, impl, in, let, loop, match, mod, move, mut, pub, ref, return, self, Self, \
            static, struct, super, trait, type, unsafe, use, where, while",
    },
    Syntax {
        names: "javascript, js, jsx, mjs, cjs, typescript, ts, tsx",
        comments: SLASHES,
        quotes: &["\"", "'", "`"],
        keywords: "as, async, await, break, case, catch, class, const, continue, default, delete, do, \
            else, enum, export, extends, finally, for, from, function, if, implements, import, \
            in, instanceof, interface, let, new, of, private, public, readonly, return, static, \
            super, switch, this, throw, try, type, typeof, var, void, while, yield",
    },
    Syntax {
        names: "c, h, cpp, c++, cc, hpp, csharp, cs, java, kotlin, kt, swift, scala, dart, go, \
            golang, php, zig, proto",
        comments: SLASHES,
        quotes: &["\"", "'", "`"],
        keywords: "async, auto, await, bool, break, case, catch, char, class, const, continue, default, \
            defer, do, double, else, enum, extends, final, float, fn, for, fun, func, function, \
            go, guard, if, implements, import, include, int, interface, let, long, namespace, \
            new, override, package, private, protected, public, range, return, self, static, \
            struct, switch, template, this, throw, throws, try, type, typedef, unsigned, using, \
            val, var, virtual, void, while",
    },
    Syntax {
        names: "python, py, pyi, ruby, rb, elixir, ex, exs",
        comments: HASH,
        quotes: &["\"\"\"", "'''", "\"", "'"],
        keywords: "and, as, assert, async, await, begin, break, case, class, continue, def, del, do, \
            elif, else, elsif, end, except, finally, for, from, global, if, import, in, is, \
            lambda, module, not, or, pass, raise, require, rescue, return, self, try, unless, \
            when, while, with, yield",
    },
    Syntax {
        names: "sh, bash, zsh, fish, shell, console, powershell, ps1, dockerfile, makefile",
        comments: HASH,
        quotes: &["\"", "'"],
        keywords: "case, cd, do, done, echo, elif, else, esac, exit, export, fi, for, function, if, in, \
            local, return, set, source, sudo, then, until, while",
    },
    Syntax {
        names: "sql",
        comments: &[("--", "\n"), ("/*", "*/")],
        quotes: &["'", "\""],
        keywords: "ALTER, AND, AS, BY, CREATE, DELETE, DROP, FROM, GROUP, HAVING, IN, INDEX, INSERT, \
            INTO, IS, JOIN, KEY, LEFT, LIMIT, NOT, ON, OR, ORDER, PRIMARY, SELECT, SET, TABLE, \
            UNION, UPDATE, VALUES, WHERE, WITH, and, as, by, create, delete, from, group, \
            insert, into, join, limit, not, on, or, order, select, set, table, update, values, \
            where, with",
    },
    Syntax {
        names: "json, jsonc, jsonl, css, scss",
        comments: &[("/*", "*/")],
        quotes: &["\"", "'"],
        keywords: "",
    },
    Syntax {
        names: "yaml, yml, toml, ini, env, hcl, tf",
        comments: HASH,
        quotes: &["\"", "'"],
        keywords: "",
    },
    Syntax {
        names: "html, xml, svg, vue, svelte",
        comments: &[("<!--", "-->")],
        quotes: &["\""],
        keywords: "",
    },
];

impl Syntax {
    /// The syntax of a language, given its name or the path of a file.
    pub fn of(name: &str) -> Option<&'static Self> {
        let name = name.rsplit(['.', '/', '\\']).next()?.to_ascii_lowercase();
        SYNTAXES.iter().find(|it| has(it.names, &name))
    }

    /// Splits `code` into pieces, which together are `code`.
    pub fn tokens<'a>(&self, code: &'a str) -> impl Iterator<Item = (Token, &'a str)> {
        let mut rest = code;
        let mut previous = ' ';
        std::iter::from_fn(move || {
            let (token, length) = self.next_token(rest, previous)?;
            let piece;
            (piece, rest) = rest.split_at(length);
            previous = piece.chars().next_back()?;
            Some((token, piece))
        })
    }

    fn next_token(&self, code: &str, previous: char) -> Option<(Token, usize)> {
        let first = code.chars().next()?;
        if is_word(first) {
            let length = code.find(|c| !is_word(c)).unwrap_or(code.len());
            let token = match &code[..length] {
                word if first.is_ascii_digit() || has(LITERALS, word) => Token::Literal,
                word if previous != '.' && has(self.keywords, word) => Token::Keyword,
                _ if code[length..].starts_with('(') => Token::Function,
                _ => Token::Plain,
            };
            return Some((token, length));
        }
        let comment = self.comments.iter().find(|it| code.starts_with(it.0));
        // In `$#` and `page#anchor`, the sign starts no comment.
        if let Some((start, end)) = comment.filter(|_| first != '#' || previous.is_whitespace()) {
            let inside = code[start.len()..].find(end);
            let length = inside.map_or(code.len(), |it| start.len() + it + end.len());
            return Some((Token::Comment, length));
        }
        Some(match self.quotes.iter().find(|it| code.starts_with(*it)) {
            Some(quote) => (Token::String, quoted_length(code, quote)),
            None => (Token::Plain, first.len_utf8()),
        })
    }
}

/// Most strings end with their line, so that a stray quote colours little.
fn quoted_length(code: &str, quote: &str) -> usize {
    let mut chars = code.char_indices().skip(quote.len());
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '\n' if matches!(quote, "\"" | "'") => return at,
            _ if code[at..].starts_with(quote) => return at + quote.len(),
            _ => {}
        }
    }
    code.len()
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn has(list: &str, word: &str) -> bool {
    list.split(", ").any(|it| it == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(language: &str, code: &str) -> String {
        let mark = |(token, text): (Token, &str)| match token {
            Token::Plain => text.to_owned(),
            _ => format!("{token:?}<{text}>"),
        };
        Syntax::of(language)
            .unwrap()
            .tokens(code)
            .map(mark)
            .collect()
    }

    #[test]
    fn each_language_has_its_own_comments_strings_and_keywords() {
        assert_eq!(
            marked("src/lib.rs", r#"fn é<'a>() { f("\"//", 1) } // if"#),
            r#"Keyword<fn> é<'a>() { Function<f>(String<"\"//">, Literal<1>) } Comment<// if>"#
        );
        assert_eq!(
            marked("Python", "'''a\nb''' if x.pass # é"),
            "String<'''a\nb'''> Keyword<if> x.pass Comment<# é>"
        );
        assert_eq!(
            marked("sh", "$# 'open\nfi"),
            "$# String<'open>\nKeyword<fi>"
        );
        assert!(Syntax::of("notes.txt").is_none());
    }
}
