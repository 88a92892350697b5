//! Shortens CubeCL's WGSL, which gives every value a line and a numbered name, to a tenth of its gzipped size.
//!
//! Pointers, literals and values that are used once are written where they are used, unless something that they read
//! may change on the way there. Names are reused from block to block, so that repeated code is repeated text.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

macro_rules! patterns {
    ($($name:ident = $source:literal;)*) => {
        $(static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new(concat!("(?-u)", $source)).expect("a valid pattern"));)*
    };
}

patterns! {
    NAME = r"\b(?:shared_)?v\d+(?:_store)?\b";
    USE = r"(?:\(\*(v\d+)\)|\*(v\d+)\b|\b(v\d+)\b)";
    LET = r"^let (v\d+) = ([ -~]*);$";
    LITERAL = r"^(?:([uif])32\((-?\d[\d.e-]*)\)|true|false)$";
    DECLARATION = r"(?:let|var(?:<[a-z_, ]*>)?|\)) ((?:shared_)?v\d+(?:_store)?)\b";
    TOKEN = r"(?:shared_)?v\d+(?:_store)?\b|[\w.]+|[!-~]";
}

/// A value that is written where it is used.
#[derive(Clone)]
struct Inline {
    text: String,
    /// Whether it needs brackets beside an operator.
    compound: bool,
    is_pointer: bool,
}

/// `text` with each name replaced by what it stands for.
fn substitute(text: &str, inlined: &HashMap<String, Inline>) -> String {
    let replace = |found: &Captures| {
        let (whole, name) = (found.get(0).expect("a match"), found.iter().skip(1).flatten().next().expect("a name"));
        let Some(value) = inlined.get(name.as_str()) else { return whole.as_str().to_owned() };
        let (before, after) = (text[..whole.start()].trim_end(), text[whole.end()..].trim_start());
        let opens = before.is_empty() || before.ends_with(['(', ',', '[']) || before.ends_with(" =") || before == "if";
        let stands_alone = opens && (after.is_empty() || after.starts_with([')', ',', ']', ';', '{']));
        // Beside a comma, a bare `<` could open a template list.
        let may_open_template = value.text.contains(" < ") && (before.ends_with(',') || after.starts_with(','));
        if value.is_pointer && found.get(3).is_some() {
            format!("&{}", value.text)
        } else if value.compound && (!stands_alone || may_open_template) {
            format!("({})", value.text)
        } else {
            value.text.clone()
        }
    };
    USE.replace_all(text, replace).into_owned()
}

fn literal(expression: &str) -> Option<String> {
    let found = LITERAL.captures(expression)?;
    Some(match (found.get(1).map(|kind| kind.as_str()), found.get(2)) {
        (Some("f"), Some(digits)) => {
            let value: f32 = digits.as_str().parse().expect("a float");
            // The shortest spelling of the greatest f32 is, read exactly, beyond it.
            if value.abs() == f32::MAX { expression.into() } else { format!("{value:?}f").replace(".0f", "f") }
        }
        (Some(kind), Some(digits)) => format!("{}{kind}", digits.as_str()),
        _ => expression.into(),
    })
}

struct Inliner<'a> {
    lines: Vec<&'a str>,
    /// The lines on which each name is mentioned, its definition first.
    mentions: HashMap<&'a str, Vec<usize>>,
    /// The variable or buffer behind each pointer.
    roots: HashMap<&'a str, &'a str>,
}

impl<'a> Inliner<'a> {
    fn new(source: &'a str) -> Self {
        let lines: Vec<_> = source.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let (mut mentions, mut roots) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (index, line) in lines.iter().enumerate() {
            let names: Vec<_> = NAME.find_iter(line).map(|name| name.as_str()).collect();
            names.iter().for_each(|&name| mentions.entry(name).or_default().push(index));
            if let (true, [pointer, base, ..]) = (line.contains(" = &"), &names[..]) {
                roots.insert(*pointer, roots.get(base).copied().unwrap_or(*base));
            }
        }
        Self { lines, mentions, roots }
    }

    /// Whether `value`, defined on line `from`, would be the same on line `to`, and be computed no more often.
    fn can_move(&self, value: &str, from: usize, to: usize) -> bool {
        let reads_shared = value.contains("shared_");
        let reads_memory = value.contains("_store") || value.contains('[');
        let stays = |line: &&str| {
            let stored =
                line.starts_with('*').then(|| NAME.find(line)).flatten().and_then(|name| self.roots.get(name.as_str()));
            let overwritten = stored.is_some_and(|root| NAME.find_iter(value).any(|name| name.as_str() == *root));
            let crosses_block = line.ends_with('{') || line.starts_with('}') || line.contains("Barrier");
            !(overwritten || is_loop(line) || crosses_block && (reads_memory || reads_shared))
        };
        !is_loop(self.lines[to]) && self.lines[from + 1..to].iter().all(stays)
    }

    fn run(&self) -> Vec<String> {
        let (mut inlined, mut output) = (HashMap::new(), Vec::new());
        for (index, line) in self.lines.iter().enumerate() {
            let Some(found) = LET.captures(line) else {
                output.push(substitute(line, &inlined));
                continue;
            };
            let (name, expression) = (&found[1], &found[2]);
            let (is_pointer, constant) = (expression.starts_with('&'), literal(expression));
            let text = constant.clone().unwrap_or_else(|| substitute(expression.trim_start_matches('&'), &inlined));
            let has_effect = ["subgroup", "atomic"].iter().any(|call| expression.starts_with(call));
            let is_plain = constant.is_some() || text.starts_with("FLAGS[") && !text.contains(' ');
            let is_splat = text
                .strip_prefix("vec4<u32>")
                .is_some_and(|rest| rest[1..].trim_end_matches("u)").parse::<u32>().is_ok());
            let inline = match self.mentions[name][1..] {
                _ if is_pointer || is_plain || is_splat => true,
                // A pointer is read wherever it is used, so what goes into one must not change at all.
                [to] if self.lines[to].contains(" = &") => {
                    !has_effect && !text.contains("_store") && !text.contains("shared_")
                }
                [to] => !has_effect && self.can_move(&text, index, to),
                _ => false,
            };
            if inline {
                let compound =
                    text.starts_with(['-', '!']) || expression.split(' ').count() == 3 && !expression.contains(',');
                inlined.insert(name.to_owned(), Inline { text, compound, is_pointer });
            } else {
                output.push(format!("let {name} = {text};"));
            }
        }
        output
    }
}

fn is_loop(line: &str) -> bool {
    line.starts_with("for") || line.starts_with("loop")
}

/// Joins a variable's declaration with a first store that follows at once.
fn merge_declarations(lines: Vec<String>) -> Vec<String> {
    let mut merged: Vec<String> = Vec::new();
    for line in lines {
        let declared = merged
            .last()
            .and_then(|last| last.strip_prefix("var<function> ")?.split_once(':'))
            .map(|(name, _)| format!("{name} = "));
        match declared {
            Some(start) if line.starts_with(&start) => {
                *merged.last_mut().expect("a declaration") = format!("var {line}")
            }
            _ => merged.push(line),
        }
    }
    merged
}

/// Gives each variable the first short name that is free in its block, and drops the spaces.
fn rename(lines: &[String]) -> String {
    let short = |index: usize| match (char::from(b'a' + (index % 26) as u8), index / 26) {
        (letter, 0) => letter.to_string(),
        (letter, round) => format!("{letter}_{round}"),
    };
    let (mut names, mut blocks, mut next, mut text) = (HashMap::new(), Vec::new(), 0, String::new());
    for line in lines {
        if line.starts_with('}') {
            next = blocks.pop().expect("balanced braces");
        }
        if line.ends_with('{') {
            blocks.push(next);
        }
        for found in DECLARATION.captures_iter(line) {
            names.entry(found[1].to_owned()).or_insert_with(|| {
                next += 1;
                short(next - 1)
            });
        }
        for token in TOKEN.find_iter(line).map(|token| token.as_str()) {
            let token = names.get(token).map_or(token, String::as_str);
            let is_word = |c: char| c.is_alphanumeric() || c == '_';
            if text.ends_with(is_word) && token.starts_with(is_word) {
                text.push(' ');
            }
            text.push_str(token);
        }
    }
    text
}

pub fn minify(source: &str) -> String {
    let mut text = rename(&merge_declarations(Inliner::new(&source.replace("inv_return_flag_", "")).run()));
    let shorter = [("var<function>", "var "), ("[0]", ".x"), ("[1]", ".y"), ("[2]", ".z"), ("[3]", ".w")];
    let aliases = [("vec4<u32>", "U"), ("vec4<i32>", "I"), ("vec4<f32>", "F")];
    for (long, short) in shorter.iter().chain(&aliases) {
        text = text.replace(long, short);
    }
    aliases.iter().map(|(long, short)| format!("alias {short}={long};")).collect::<String>() + &text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn body(lines: &str) -> String {
        let start = "fn main(@builtin(x) v1: u32) {\nvar<function> v2_store: u32;\nlet v2 = &v2_store;\n*v2 = v1;\n";
        let text = minify(&format!("{start}{lines}\n}}"));
        text.split_once("var b=a;").expect(&text).1.into()
    }

    #[test]
    fn keeps_precedence() {
        assert_eq!(body("let v3 = v1 - v1;\nlet v4 = v1 * v3;\n*v2 = v4;"), "b=a*(a-a);}");
    }

    #[test]
    fn a_load_stays_before_a_store_to_its_variable() {
        assert_eq!(body("let v3 = *v2;\n*v2 = v1;\n*v2 = v3;"), "let c=b;b=a;b=c;}");
    }

    #[test]
    fn work_does_not_move_into_a_loop() {
        assert_eq!(body("let v3 = v1 * v1;\nloop {\n*v2 = v3;\n}"), "let c=a*a;loop{b=c;}}");
    }
}
