//! Tells the user's code from libraries, runtimes and fuzzers.

use crate::printed::Symboliser;
use rootward_finding::Place;
use rootward_timeline::Timeline;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;
use wildmatch::WildMatch;

const LONGEST_PATTERN: usize = 1024;

static RUNTIME: LazyLock<Rules> = LazyLock::new(|| Rules::parse(include_str!("runtime_code.txt")));

/// Checks a pattern for [`Job::ignore`](crate::Job::ignore). The error says what to change.
pub fn check_ignore_pattern(pattern: &str) -> Result<(), String> {
    if pattern.len() > LONGEST_PATTERN {
        return Err(format!(
            "it is longer than {LONGEST_PATTERN} bytes; shorten it with `*`"
        ));
    }
    let advice = "name a function, source path or module, such as `xmalloc` or `vendor/*`";
    match pattern.trim() {
        "" => Err(format!("it is empty; {advice}")),
        stars if stars.bytes().all(|byte| byte == b'*') => {
            Err(format!("it matches all code; {advice}"))
        }
        _ => Ok(()),
    }
}

/// The built-in rules and one target's ignore list.
pub(crate) struct UserCode<'a> {
    ignored: Patterns,
    symboliser: Symboliser<'a>,
    /// An analysis asks about the same few places thousands of times.
    answers: RefCell<HashMap<Place, bool>>,
}

impl<'a> UserCode<'a> {
    pub(crate) fn new(ignore: &[String], symboliser: Symboliser<'a>) -> Self {
        let mut ignored = Patterns::default();
        ignore.iter().for_each(|pattern| ignored.add(pattern));
        Self {
            ignored,
            symboliser,
            answers: RefCell::default(),
        }
    }

    pub(crate) fn add_modules(&mut self, timeline: &dyn Timeline) {
        self.symboliser.add_modules(timeline);
    }

    pub(crate) fn contains(&self, place: &Place) -> bool {
        let mut answers = self.answers.borrow_mut();
        if let Some(&answer) = answers.get(place) {
            return answer;
        }
        let is_foreign = RUNTIME.cover(place)
            || self.is_ignored(place)
            || (place.file.is_none() && self.symboliser.is_linked_runtime(place));
        answers.insert(place.clone(), !is_foreign);
        !is_foreign
    }

    fn is_ignored(&self, place: &Place) -> bool {
        let file = place.file.as_deref().unwrap_or_default();
        let tails = file.match_indices('/').map(|(slash, _)| &file[slash + 1..]);
        let function = place.function.as_deref().unwrap_or_default();
        [&place.module, file, function, bare_name(function)]
            .into_iter()
            .chain(tails)
            .any(|name| !name.is_empty() && self.ignored.matches(name))
    }
}

/// Whether this is the function through which a fuzzer enters the user's code.
pub(crate) fn is_harness(place: &Place) -> bool {
    let name = bare_name(place.function.as_deref().unwrap_or_default());
    matches!(name, rootward_runner::HARNESS | "rust_fuzzer_test_input")
        || name.ends_with("::_::run")
        || name.ends_with("__libfuzzer_sys_run")
}

/// A function's name without its return type, parameters or a compiler's `.cold` and the like.
pub(crate) fn bare_name(function: &str) -> &str {
    let (mut start, mut depth) = (0, 0_usize);
    for (at, letter) in function.char_indices() {
        let (name, rest) = (&function[start..at], &function[at..]);
        if depth == 0 && name.ends_with("operator") && !letter.is_alphanumeric() && letter != '_' {
            let skipped = if rest.starts_with("()") { 2 } else { 0 };
            let length = rest[skipped..]
                .find('(')
                .map_or(rest.len(), |n| n + skipped);
            return &function[start..at + length];
        }
        match letter {
            '(' if depth == 0 && !rest.starts_with("(anonymous") => return name,
            '.' if depth == 0 && !name.is_empty() && !rest.starts_with(".module_") => return name,
            ' ' if depth == 0 => start = at + 1,
            '<' | '(' | '{' | '[' => depth += 1,
            '>' | ')' | '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    &function[start..]
}

#[derive(Default)]
struct Rules {
    modules: Patterns,
    sources: Patterns,
    functions: Patterns,
    functions_without_source: Patterns,
}

impl Rules {
    fn parse(text: &str) -> Self {
        let mut rules = Self::default();
        let mut section = &mut rules.modules;
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            match line {
                "[module]" => section = &mut rules.modules,
                "[source]" => section = &mut rules.sources,
                "[function]" => section = &mut rules.functions,
                "[function without source]" => section = &mut rules.functions_without_source,
                _ => line.split_whitespace().for_each(|word| section.add(word)),
            }
        }
        rules
    }

    fn cover(&self, place: &Place) -> bool {
        let function = place.function.as_deref().map(bare_name);
        let is_among = |patterns: &Patterns| function.is_some_and(|name| patterns.matches(name));
        let is_nowhere = place.module.is_empty() && function.is_none();
        self.modules.matches(&place.module)
            || is_among(&self.functions)
            || match &place.file {
                Some(file) => self.sources.matches(file),
                None => is_nowhere || is_among(&self.functions_without_source),
            }
    }
}

#[derive(Default)]
struct Patterns {
    exact: HashSet<String>,
    /// Each with its longest plain part, which rules most names out far sooner.
    wild: Vec<(String, WildMatch)>,
}

impl Patterns {
    fn add(&mut self, pattern: &str) {
        if pattern.contains(['*', '?']) {
            let plain = pattern.split(['*', '?']).max_by_key(|it| it.len());
            (self.wild).push((plain.unwrap_or_default().into(), WildMatch::new(pattern)));
        } else {
            self.exact.insert(pattern.to_owned());
        }
    }

    fn matches(&self, name: &str) -> bool {
        let fits =
            |(plain, whole): &(String, WildMatch)| name.contains(plain) && whole.matches(name);
        self.exact.contains(name) || self.wild.iter().any(fits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_users(ignore: &[&str], module: &str, function: &str, file: &str) -> bool {
        let known = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let ignore: Vec<_> = ignore.iter().map(ToString::to_string).collect();
        let symbols = rootward_symbols::Symbols::new();
        UserCode::new(&ignore, Symboliser::new(&symbols, "/nowhere".as_ref())).contains(&Place {
            module: module.to_owned(),
            function: known(function),
            file: known(file),
            ..Place::default()
        })
    }

    #[test]
    fn runtimes_are_known_by_module_source_or_function() {
        for (module, function, file) in [
            ("libc.so.6", "", ""),
            ("[vdso]", "", ""),
            ("app", "strlen@plt", ""),
            (
                "app",
                "memcpy",
                "/usr/include/x86_64-linux-gnu/bits/string_fortified.h",
            ),
            ("", "", ""),
            (
                "app",
                "push_back",
                "/usr/bin/../lib/gcc/x/12/../../../../include/c++/12/vector",
            ),
            (
                "app",
                "index<u8>",
                "/rustc/5980/library/core/src/slice/index.rs",
            ),
            (
                "app",
                "run",
                "/home/a/.cargo/registry/src/x/libfuzzer-sys-0.4.7/src/lib.rs",
            ),
            (
                "app",
                "void std::vector<int, A<int> >::grow<int&>(int&)",
                "",
            ),
            ("app", "<alloc::vec::Vec<T> as core::ops::Drop>::drop", ""),
            ("app", "operator new[](unsigned long)", "new.cc"),
            ("app", "__memmove_avx_unaligned_erms", ""),
            ("app", "unlink_chunk.constprop.0", ""),
            (
                "app",
                "fuzzer::Fuzzer::ExecuteCallback(unsigned char const*)",
                "",
            ),
        ] {
            assert!(
                !is_users(&[], module, function, file),
                "{module} {function}"
            );
        }
    }

    #[test]
    fn look_alikes_are_the_users() {
        for (module, function, file) in [
            ("stripped", "", ""),
            ("app", "decode", "/usr/include/codec/header_only.h"),
            ("app", "fuzzer::parse", "src/main.rs"),
            ("libcrypto.so.3", "", ""),
            ("app", "core::Engine::run()", "src/core/engine.cc"),
            ("app", "strdup", "compat/strdup.c"),
            ("app", "std::vector<int> parse<int>(std::string const&)", ""),
            ("app", "<app::Token as core::fmt::Display>::fmt", ""),
            ("app", "LLVMFuzzerTestOneInput", "fuzz.c"),
        ] {
            assert!(is_users(&[], module, function, file), "{module} {function}");
        }
    }

    #[test]
    fn the_ignore_list_matches_whole_names_and_tails_of_paths() {
        let ignores = |glob| !is_users(&[glob], "libz.so.1", "z::get(int)", "/a/vendor/z/get.cc");
        for glob in ["libz.so*", "z::get", "z::*", "vendor/*", "get.cc", "/a/*"] {
            assert!(ignores(glob), "{glob}");
        }
        for glob in ["libz", "get", "endor/*", "*.c"] {
            assert!(!ignores(glob), "{glob}");
        }
    }

    #[test]
    fn names_lose_only_their_decoration() {
        for (full, bare) in [
            ("parse.isra.0.cold", "parse"),
            (
                "(anonymous namespace)::get(int) const",
                "(anonymous namespace)::get",
            ),
            ("bool a::operator< <int>(B, B)", "a::operator< <int>"),
            ("Grid::operator()(int)", "Grid::operator()"),
            ("operator_table(int)", "operator_table"),
            ("app::main::{{closure}}", "app::main::{{closure}}"),
        ] {
            assert_eq!(bare_name(full), bare);
        }
    }

    #[test]
    fn useless_patterns_are_refused() {
        for pattern in ["", " ", "**", &"x".repeat(2000)] {
            assert!(check_ignore_pattern(pattern).is_err());
        }
        assert_eq!(check_ignore_pattern("Grid::operator[]"), Ok(()));
    }
}
