//! Finds a line again in another version of its file, across moves, small edits and renames.

use crate::sources::Source;
use std::collections::HashSet;

/// How much of two lines must be the same for one to be the other.
const LEAST_LIKENESS: f32 = 0.7;
/// How many lines of code on each side are a line's surroundings.
const NEIGHBOURS: usize = 3;
/// A name says more than a bracket does.
const WORD_WEIGHT: usize = 3;
/// Stands for any name that only one of the two versions has, and so may have been renamed.
const RENAMED: &str = "_renamed";

/// If line `old` of one file is line `new` of the other, how alike their surroundings are, up to 1.
pub(super) fn same_line(old: (&Source, u32), new: (&Source, u32)) -> Option<f32> {
    let (before, now) = (Code::of(old.0, new.0), Code::of(new.0, old.0));
    let (from, to) = (before.index_of(old.1)?, now.index_of(new.1)?);
    // Each must be the other's best match, or a line that has gone would be taken for its twin.
    (before.is_best(from, &now, to) && now.is_best(to, &before, from))
        .then(|| before.surroundings(from, &now, to))
}

/// The lines of a file that hold more than brackets or a comment, each with its sorted tokens.
struct Code<'a>(Vec<(u32, Vec<&'a str>)>);

impl<'a> Code<'a> {
    fn of(source: &'a Source, other: &Source) -> Self {
        let shared: HashSet<_> = other.lines_from(1).flat_map(tokens).collect();
        let is_name = |token: &str| token.starts_with(|c: char| c.is_alphabetic() || c == '_');
        let known = |token| match is_name(token) && !shared.contains(token) {
            true => RENAMED,
            false => token,
        };
        let lines = (1..).zip(source.lines_from(1)).map(|(number, text)| {
            let mut tokens = Vec::from_iter(tokens(text).map(known));
            tokens.sort_unstable();
            (number, tokens)
        });
        let says_something = |(_, tokens): &(_, Vec<&str>)| tokens.iter().any(|it| is_word(it));
        Self(lines.filter(says_something).collect())
    }

    /// A closing bracket, where destructors run, goes by the line before it.
    fn index_of(&self, line: u32) -> Option<usize> {
        self.0.partition_point(|it| it.0 <= line).checked_sub(1)
    }

    fn is_best(&self, own: usize, other: &Self, theirs: usize) -> bool {
        let score = |at: usize| {
            let alike = likeness(&self.0[own].1, &other.0[at].1);
            (alike >= LEAST_LIKENESS).then(|| alike * 2.0 + self.surroundings(own, other, at))
        };
        let wanted = score(theirs);
        wanted.is_some() && (0..other.0.len()).all(|at| score(at) <= wanted)
    }

    /// Lines may have been put in between, so each neighbour looks a little further for its like.
    fn surroundings(&self, own: usize, other: &Self, theirs: usize) -> f32 {
        let sides = self.around(own, NEIGHBOURS);
        let (mut sum, mut count) = (0.0, 0.0_f32);
        for (side, others) in sides.into_iter().zip(other.around(theirs, NEIGHBOURS + 2)) {
            for (_, line) in side {
                let all = others.iter().map(|it| likeness(line, &it.1));
                (sum, count) = (sum + all.fold(0.0, f32::max), count + 1.0);
            }
        }
        sum / count.max(1.0)
    }

    fn around(&self, at: usize, reach: usize) -> [&[(u32, Vec<&'a str>)]; 2] {
        let after = &self.0[at + 1..];
        [
            &self.0[at.saturating_sub(reach)..at],
            &after[..reach.min(after.len())],
        ]
    }
}

fn is_word(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphanumeric() || c == '_')
}

/// Words, and each sign by itself, up to a comment.
fn tokens(line: &str) -> impl Iterator<Item = &str> {
    let line = line.trim_start();
    let comment = ["//", "/*"].iter().filter_map(|it| line.find(it)).min();
    let mut rest = match line.starts_with("* ") {
        true => "",
        false => &line[..comment.unwrap_or(line.len())],
    };
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let sign = rest.chars().next()?.len_utf8();
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_');
        let token;
        (token, rest) = rest.split_at(word.unwrap_or(rest.len()).max(sign));
        Some(token)
    })
}

/// The share of two sorted lists of tokens that both have.
fn likeness(one: &[&str], other: &[&str]) -> f32 {
    let weight = |token: &&str| if is_word(token) { WORD_WEIGHT } else { 1 };
    let (mut common, mut rest) = (0, other.iter().peekable());
    for token in one {
        while rest.next_if(|it| *it < token).is_some() {}
        common += rest.next_if_eq(&token).map_or(0, weight);
    }
    2.0 * common as f32 / one.iter().chain(other).map(weight).sum::<usize>() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "void reset(T *t) {
        t->rows = NULL;
        flush(t, 1);
        t->names = NULL;
    }
    void close(T *t) {
        free(t->rows);
        t->rows = NULL;
    }";

    /// The lines of `new` that a line of the old file is taken to be.
    fn found(line: u32, new: &str) -> Vec<u32> {
        let (old, source) = (Source::new(OLD.as_bytes()), Source::new(new.as_bytes()));
        let code = (1..).zip(new.lines()).filter(|it| it.1.contains(';'));
        let is_it = |at: &u32| same_line((&old, line), (&source, *at)).is_some();
        code.map(|it| it.0).filter(is_it).collect()
    }

    #[test]
    fn a_line_is_found_after_moves_and_renames_and_apart_from_its_twin() {
        let renamed = OLD.replace("rows", "cells").replace("reset", "wipe");
        let new = format!("// Tables.\nint count;\n{renamed}");
        assert_eq!((found(2, &new), found(8, &new)), (vec![4], vec![10]));
        assert_eq!(found(3, &OLD.replace("(t, 1)", "(t, 1, 0); // why")), [3]);
    }

    #[test]
    fn a_line_that_has_gone_is_not_taken_for_one_like_it() {
        assert_eq!(found(2, &OLD.replacen("t->rows = NULL;", "", 1)), [0; 0]);
    }
}
