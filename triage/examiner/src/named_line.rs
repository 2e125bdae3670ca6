//! Puts the line that a panic or an assertion names into the stack.
//!
//! An optimiser gives several checks one call to the panic. Debug info then has one of their lines
//! for that call, or none, and only the message says which check failed.

use rootward_finding::Place;
use std::path::{Component, Path};

/// `named` is the file and line in the message. A stack that already has it stays as it is.
pub(crate) fn correct(stack: &mut Vec<Place>, named: Place, is_own: &dyn Fn(&Place) -> bool) {
    let in_file = |place: &Place| is_same_file(place, &named);
    if stack.iter().any(|it| in_file(it) && it.line == named.line) {
        return;
    }
    let Some(site) = stack.iter().position(is_own) else {
        return;
    };
    let may_hold = |place: &Place| in_file(place) && place.function_line <= named.line;
    let holder = stack.iter().position(|it| is_own(it) && may_hold(it));
    // Checks from two inlined functions leave the call with their caller, and with no line.
    let lacks_line = stack[site].line.is_none() && stack[site].function_line.is_some();
    match holder {
        Some(depth) => {
            let call = (stack[depth].module.clone(), stack[depth].offset);
            (stack[depth].line, stack[depth].column) = (named.line, named.column);
            // What is inlined at the call belongs to the other check.
            let inlined = (stack[..depth].iter()).rev();
            let inlined = inlined.take_while(|it| (&it.module, it.offset) == (&call.0, call.1));
            stack.drain(depth - inlined.count()..depth);
        }
        None if lacks_line && is_own(&named) => {
            let (module, offset) = (stack[site].module.clone(), stack[site].offset);
            stack.insert(
                site,
                Place {
                    module,
                    offset,
                    ..named
                },
            );
        }
        None => {}
    }
}

/// A message has the path that the compiler was given, which is often relative.
fn is_same_file(frame: &Place, named: &Place) -> bool {
    let (Some(whole), Some(given)) = (&frame.file, &named.file) else {
        return false;
    };
    let names = |path| {
        let parts = Path::new::<String>(path).components().rev();
        parts.take_while(|part| matches!(part, Component::Normal(_)))
    };
    names(whole).zip(names(given)).all(|(a, b)| a == b)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(file: &str, function_line: u32, line: Option<u32>) -> Place {
        Place {
            module: "app".into(),
            offset: 0x40,
            file: Some(file.into()),
            line,
            function_line: Some(function_line),
            ..Place::default()
        }
    }

    fn corrected(mut stack: Vec<Place>, file: &str, line: u32) -> Vec<String> {
        let named = Place {
            file: Some(file.into()),
            line: Some(line),
            ..Place::default()
        };
        let is_own = |place: &Place| !place.file.as_ref().unwrap().starts_with("/rustc");
        correct(&mut stack, named, &is_own);
        stack.iter().map(Place::to_string).collect()
    }

    #[test]
    fn the_line_goes_to_the_function_that_can_hold_it() {
        let stack = vec![
            frame("/b/src/a.rs", 50, Some(52)),
            frame("/b/src/a.rs", 10, Some(16)),
        ];
        assert_eq!(corrected(stack, "./src/a.rs", 15), ["/b/src/a.rs:15"]);
    }

    #[test]
    fn a_line_of_another_file_becomes_a_frame() {
        let stack = vec![frame("/b/src/a.rs", 10, None)];
        assert_eq!(corrected(stack, "src/b.rs", 7), ["src/b.rs:7", "app+0x40"]);
    }

    #[test]
    fn a_line_in_a_library_or_in_a_caller_changes_nothing() {
        let stack = || vec![frame("/b/a.rs", 1, Some(2)), frame("/b/a.rs", 10, Some(16))];
        for (file, line) in [("/rustc/vec.rs", 9), ("a.rs", 16)] {
            assert_eq!(corrected(stack(), file, line), ["/b/a.rs:2", "/b/a.rs:16"]);
        }
    }
}
