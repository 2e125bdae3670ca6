//! Turns linkage names into the names that people wrote.

use std::fmt;

/// Substitutions let a short mangled name grow exponentially.
pub(crate) const LONGEST_NAME: usize = 16 << 10;

pub(crate) fn is_mangled(name: &str) -> bool {
    name.starts_with("_Z") || name.starts_with("_R")
}

/// The name with its namespaces, without parameters, hash or the suffix of a compiler's clone.
pub(crate) fn readable(linkage_name: &str) -> String {
    if let Some(name) =
        rust_symbol(linkage_name).and_then(|name| rustc_demangle::try_demangle(name).ok())
    {
        return format!("{name:#}");
    }
    let name = without_clone_suffix(linkage_name);
    cpp_name(name).unwrap_or_else(|| name.to_owned())
}

/// No C or C++ identifier holds a dot, so one starts `.isra.0`, `.cold`, `.llvm.123` or the like.
pub(crate) fn without_clone_suffix(name: &str) -> &str {
    name.split_once('.')
        .map(|(stem, _)| stem)
        .filter(|stem| !stem.is_empty())
        .unwrap_or(name)
}

/// The name without its suffix, if rustc mangled it. The older scheme looks like C++ but ends in a hash.
fn rust_symbol(name: &str) -> Option<&str> {
    if name.starts_with("_R") {
        return Some(without_clone_suffix(name));
    }
    name.rmatch_indices("17h").find_map(|(start, _)| {
        let end = start + "17h0123456789abcdefE".len();
        let hash = name.get(start + 3..end)?.strip_suffix('E')?;
        hash.bytes()
            .all(|digit| digit.is_ascii_hexdigit())
            .then(|| &name[..end])
    })
}

fn cpp_name(name: &str) -> Option<String> {
    if !name.starts_with("_Z") {
        return None;
    }
    let options = cpp_demangle::DemangleOptions::new()
        .no_params()
        .no_return_type();
    let mut text = Bounded(String::new());
    cpp_demangle::Symbol::new(name)
        .ok()?
        .structured_demangle(&mut text, &options)
        .ok()?;
    Some(text.0.replace("[abi:cxx11]", ""))
}

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_NAME {
            Err(fmt::Error)
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::readable;

    #[test]
    fn names_lose_what_the_compiler_added() {
        for (linkage, name) in [
            ("parse.isra.0.cold", "parse"),
            ("parse.llvm.8812", "parse"),
            ("_Reset", "_Reset"),
            ("_ZN3geo5Shape4growEi.constprop.0", "geo::Shape::grow"),
            ("_ZNK3geo5Shape4areaEv", "geo::Shape::area"),
            ("_ZN3geo4nameB5cxx11Ev", "geo::name"),
            ("_ZN12_GLOBAL__N_15tableE", "(anonymous namespace)::table"),
            ("_Z5twiceIiET_S0_", "twice<int>"),
            ("_ZN4demo5parse17h0123456789abcdefE.llvm.77", "demo::parse"),
            (
                "_ZN4demo13$LT$a..B$GT$c17h0123456789abcdefE.12",
                "demo::<a::B>c",
            ),
            ("_RNvCs1234_4demo5parse.cold", "demo::parse"),
        ] {
            assert_eq!(readable(linkage), name);
        }
    }
}
