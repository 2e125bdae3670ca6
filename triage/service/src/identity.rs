//! What makes two causes the same. Bug ids are hashes of this, so changing it renames every bug.

use crate::Error;
use crate::sources::{Collection, Source};
use rootward_finding::{Cause, Fact, Finding, Kind, Manner, Method, Place, Topic};
use rootward_store::{Digest, TargetName, Traits};
use std::collections::{BTreeMap, BTreeSet};

/// Causes at most this many lines apart can be the same mistake.
const NEIGHBOURING_LINES: u32 = 2;

/// `sources` are the copies of the files that the finding names.
pub fn traits(
    target: &TargetName,
    finding: &Finding,
    sources: &BTreeMap<String, Digest>,
    collection: &Collection<'_>,
) -> Result<Traits, Error> {
    let Finding { cause, ending, .. } = finding;
    let key = |place: &Place| {
        let kept = place.file.as_ref().and_then(|file| sources.get(file));
        let source = kept.map(|digest| collection.get(*digest)).transpose()?;
        Ok::<_, Error>(line_key(place, source.as_deref()))
    };
    let line = key(&cause.place)?;
    let keys = |places: &mut dyn Iterator<Item = &Place>| {
        let all: BTreeSet<_> = places.map(key).collect::<Result<_, _>>()?;
        Ok::<_, Error>(Vec::from_iter(
            all.into_iter().flatten().filter(|it| Some(*it) != line),
        ))
    };
    // A line that is merely the top of a stack may be shared by many bugs.
    let needs_stack = line.is_none() || cause.method == Method::Stack;
    let detail = match &cause.discriminator {
        Some(discriminator) => discriminator,
        None if needs_stack => &ending.signature,
        None => "",
    };
    // A cycle is known by its function. Which of that function's calls goes round depends on the input.
    let is_cycle = finding.kind == Kind::StackExhaustion
        && cause.method == Method::ReverseExecution
        && cause.discriminator.is_some();
    let origin = cause.origin.as_ref().map(key).transpose()?.flatten();
    let line_part = (origin.as_ref().or(line.as_ref()))
        .filter(|_| !is_cycle)
        .map_or(&[][..], AsRef::as_ref);
    let id = |detail: &str| {
        Digest::of_parts([target.as_str().as_bytes(), line_part, detail.as_bytes()]).into()
    };
    Ok(Traits {
        cause: id(detail),
        unnamed: cause.unnamed_discriminator.as_deref().map(id),
        line,
        method: cause.method,
        kind: finding.kind,
        level: finding.severity.level,
        flaky: finding.attempts.crashed < finding.attempts.runs,
        needs_asan: finding.needs_asan,
        signature: ending.signature.clone(),
        site: site(&ending.site),
        confidence: Some(cause.confidence),
        other_lines: keys(&mut finding.other_causes.iter().map(|it| &it.place))?,
        rival_lines: keys(&mut cause.rivals.iter())?,
        aliases: aliases(cause, sources),
        past: None,
    })
}

/// A macro can compile one line into several functions, and one missing check can leave a few
/// lines in a row to fail. Line numbers compare only within one version of a file.
fn aliases(cause: &Cause, sources: &BTreeMap<String, Digest>) -> Vec<Digest> {
    let Place {
        file,
        function,
        line,
        ..
    } = &cause.place;
    let is_traced =
        cause.method == Method::ReverseExecution && !matches!(cause.fact, Fact::Worded { .. });
    let (Some(file), Some(line), true) = (file, *line, is_traced) else {
        return Vec::new();
    };
    let name = |place: &Place| format!("{:?} {:?}", place.file, place.line);
    let version = sources
        .get(file)
        .map_or_else(|| format!("{file} {function:?}"), Digest::to_string);
    let alias = |line: u32, about: &str| Digest::of_parts([&version, &line.to_string(), about]);
    let own = format!(
        "{:?} {:?}",
        cause.discriminator,
        cause.origin.as_ref().map(name)
    );
    let around = |object: String| {
        let lines = line..=line.saturating_add(NEIGHBOURING_LINES);
        Vec::from_iter(lines.map(|line| alias(line, &object)))
    };
    let near = cause.topics.iter().flat_map(|topic| match topic {
        Topic::Block(access, made) => {
            around(format!("{access:?} block {:?}", made.as_ref().map(name)))
        }
        Topic::Variable(access, size) => around(format!("{access:?} variable {size}")),
        Topic::Computation(at) => vec![alias(
            at.line.unwrap_or(line),
            &format!("computation {:?}", at.column),
        )],
    });
    // A macro that defines whole functions puts all of their lines on one.
    let own = (cause.place.function_line != Some(line)).then(|| alias(line, &own));
    Vec::from_iter(BTreeSet::from_iter(near.chain(own)))
}

/// Whether two crashes, perhaps of different builds, end with the same top of stack.
pub fn end_alike(before: &Finding, now: &Finding) -> bool {
    let (old, new) = (&before.ending, &now.ending);
    match (&old.manner, &new.manner) {
        // In format 1 a panic's signature held its message.
        (Manner::Worded(_), Manner::Panic(_)) if before.kind == Kind::Panic => {
            old.site.function.is_some() && old.site.function == new.site.function
        }
        _ => !new.signature.is_empty() && old.signature == new.signature,
    }
}

/// Identifies a line by the most lasting thing that is known about it.
fn line_key(place: &Place, source: Option<&Source>) -> Option<Digest> {
    let (Some(file), Some(line)) = (&place.file, place.line) else {
        return (!place.module.is_empty())
            .then(|| Digest::of_parts([&place.module, &format!("{:#x}", place.offset)]));
    };
    let start = place.function_line.filter(|start| *start <= line);
    let position = match (
        source.and_then(|source| by_text(source, start, line)),
        start,
    ) {
        (Some((text, ordinal)), _) => format!("text {ordinal} {text}"),
        (None, Some(start)) => format!("offset {}", line - start),
        (None, None) => format!("line {line}"),
    };
    let base_name = file.rsplit('/').next().unwrap_or(file);
    let function = without_generics(place.function.as_deref().unwrap_or_default());
    Some(Digest::of_parts([base_name, &function, &position]))
}

/// The line without its white space, and how many equal lines the function has before it.
fn by_text(source: &Source, start: Option<u32>, line: u32) -> Option<(String, usize)> {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let text = squeeze(source.line(line)?);
    let start = start.unwrap_or(1).max(1);
    let before = source.lines_from(start).take((line - start) as usize);
    let ordinal = before.filter(|other| squeeze(other) == text).count();
    Some((text, ordinal))
}

/// One line of a template is one bug, however many types it is used with.
fn without_generics(function: &str) -> String {
    let mut name = String::new();
    let mut depth = 0_usize;
    for c in function.chars() {
        let follows_name =
            || name.ends_with(|last: char| last.is_alphanumeric() || "_:".contains(last));
        match c {
            '<' if depth > 0 || follows_name() => depth += 1,
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => name.push(c),
            _ => {}
        }
    }
    name
}

/// A crash site is a line, whichever of its instructions faulted. Outside any module the
/// address is the input's doing.
fn site(place: &Place) -> Place {
    let by_address = place.line.is_none() && !place.module.is_empty();
    Place {
        module: if by_address {
            place.module.clone()
        } else {
            String::new()
        },
        offset: if by_address { place.offset } else { 0 },
        column: None,
        function_line: None,
        ..place.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(source: Option<&str>, file: &str, function_line: u32, line: u32) -> Digest {
        let place = Place {
            module: "app".into(),
            offset: u64::from(line) * 16,
            function: Some("reset".into()),
            file: Some(file.into()),
            line: Some(line),
            column: None,
            function_line: Some(function_line),
        };
        line_key(
            &place,
            source.map(|text| Source::new(text.as_bytes())).as_ref(),
        )
        .unwrap()
    }

    const BEFORE: &str = "void reset() {\n  p = 0;\n  use();\n  p = 0;\n}\n";
    const AFTER: &str = "p = 0;\nvoid reset() {\n\tlog();\n\tp=0;\n\tuse();\n\tp=0;\n}\n";

    #[test]
    fn a_line_survives_shifts_reformatting_and_another_folder() {
        assert_eq!(
            key(Some(BEFORE), "/a/x.c", 1, 2),
            key(Some(AFTER), "/b/x.c", 2, 4)
        );
        assert_eq!(
            key(Some(BEFORE), "/a/x.c", 1, 4),
            key(Some(AFTER), "/b/x.c", 2, 6)
        );
    }

    #[test]
    fn equal_lines_in_one_function_differ() {
        assert_ne!(
            key(Some(BEFORE), "x.c", 1, 2),
            key(Some(BEFORE), "x.c", 1, 4)
        );
    }

    #[test]
    fn without_source_a_line_moves_with_its_function() {
        assert_eq!(key(None, "x.c", 10, 12), key(None, "x.c", 50, 52));
        assert_ne!(key(None, "x.c", 10, 12), key(None, "x.c", 10, 13));
    }

    #[test]
    fn lines_that_the_source_lacks_fall_back_to_numbers() {
        for line in [0, 99, u32::MAX] {
            assert_eq!(key(Some(BEFORE), "x.c", 1, line), key(None, "x.c", 1, line));
        }
    }

    #[test]
    fn type_arguments_are_dropped_but_not_a_trait_impl() {
        assert_eq!(
            without_generics("Ring<std::pair<int, int> >::push"),
            "Ring::push"
        );
        assert_eq!(
            without_generics("<Tree<T> as Drop>::drop"),
            "<Tree as Drop>::drop"
        );
    }
}
