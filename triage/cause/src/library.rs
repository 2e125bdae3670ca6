//! Library functions that are understood by what they do, not instruction by instruction.

use crate::x86::Reg;
use std::collections::HashMap;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Copy,
    Fill,
    Format,
    Receive,
    Scan,
    Find,
    Parse,
    Next,
    Allocate,
    Zeroed,
    Resize,
    Release,
    Die,
    Resume,
    /// A sanitizer's report of the access whose address is the first argument.
    Report,
}

/// A line of `library.txt`, which says what each argument means for each role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Model {
    pub role: Role,
    pub first: Option<Reg>,
    pub second: Option<Reg>,
    pub length: Option<Reg>,
}

static MODELS: LazyLock<HashMap<&str, Model>> = LazyLock::new(|| {
    let lines = include_str!("library.txt").lines();
    lines.filter_map(parse).flatten().collect()
});

fn parse(line: &str) -> Option<impl Iterator<Item = (&str, Model)>> {
    let mut words = line.split_whitespace();
    let role = match words.next()? {
        "copy" => Role::Copy,
        "fill" => Role::Fill,
        "format" => Role::Format,
        "receive" => Role::Receive,
        "scan" => Role::Scan,
        "find" => Role::Find,
        "parse" => Role::Parse,
        "next" => Role::Next,
        "allocate" => Role::Allocate,
        "zeroed" => Role::Zeroed,
        "resize" => Role::Resize,
        "release" => Role::Release,
        "die" => Role::Die,
        "resume" => Role::Resume,
        _ => return None,
    };
    let mut argument = || {
        Reg::ARGUMENTS
            .get(words.next()?.parse::<usize>().ok()?)
            .copied()
    };
    let model = Model {
        role,
        first: argument(),
        second: argument(),
        length: argument(),
    };
    Some(words.map(move |name| (name, model)))
}

/// A function's name as its caller wrote it.
pub fn plain_name(linkage_name: &str) -> &str {
    const PREFIXES: [&str; 8] = [
        "interceptor_trampoline_",
        "interceptor_",
        "asan_",
        "msan_",
        "libc_",
        "isoc99_",
        "isoc23_",
        "GI_",
    ];
    let mut name = linkage_name.trim_start_matches('_');
    while let Some(rest) = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)) {
        name = rest.trim_start_matches('_');
    }
    let mut shortened = ["_chk", "_unlocked"]
        .iter()
        .filter_map(|suffix| name.strip_suffix(suffix));
    shortened.next().unwrap_or(name)
}

pub fn model(linkage_name: &str) -> Option<Model> {
    let bare = |role, first| Model {
        role,
        first,
        second: None,
        length: None,
    };
    if linkage_name.starts_with("__asan_report_") {
        return Some(bare(Role::Report, Some(Reg::ARGUMENTS[0])));
    }
    let throws = linkage_name.starts_with("_ZSt") && linkage_name.contains("__throw_");
    let reports = linkage_name.starts_with("__ubsan_handle_") && linkage_name.ends_with("_abort");
    if throws || reports || linkage_name.starts_with("__msan_warning") {
        return Some(bare(Role::Die, None));
    }
    MODELS.get(plain_name(linkage_name)).copied()
}

/// The linkage names of the C++ functions that have a role.
pub fn mangled_names(role: Role) -> Vec<String> {
    let named = MODELS
        .iter()
        .filter(|(name, model)| model.role == role && name.starts_with('Z'));
    named.map(|(name, _)| format!("_{name}")).collect()
}

impl Role {
    pub fn allocates(self) -> bool {
        matches!(self, Self::Allocate | Self::Zeroed | Self::Resize)
    }

    pub fn manages_heap(self) -> bool {
        self.allocates() || self == Self::Release
    }

    pub fn returns(self) -> bool {
        !matches!(self, Self::Die | Self::Resume | Self::Report)
    }

    /// Whether it writes through its first pointer.
    pub fn writes(self) -> bool {
        matches!(self, Self::Copy | Self::Fill | Self::Format | Self::Receive)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_the_table_is_understood() {
        let lines = include_str!("library.txt").lines();
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            assert!(
                parse(line).is_some_and(|mut names| names.next().is_some()),
                "{line}"
            );
        }
    }

    #[test]
    fn variants_of_a_function_share_its_model() {
        for name in [
            "memcpy",
            "__memcpy_chk",
            "__asan_memcpy",
            "___interceptor_memcpy",
        ] {
            assert_eq!(
                model(name).map(|model| model.role),
                Some(Role::Copy),
                "{name}"
            );
        }
        assert_eq!(
            model("__stack_chk_fail").map(|model| model.role),
            Some(Role::Die)
        );
        assert_eq!(model("list_free"), None);
    }
}
