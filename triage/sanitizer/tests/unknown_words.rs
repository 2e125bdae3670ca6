//! A report is read although its check or its author is not known here.

use rootward_finding::Kind;
use rootward_sanitizer::parse;

const FRAME: &str = "    #0 0x55d3 in main /src/a.c:3:7\n";

#[test]
fn each_is_kept_with_its_kind() {
    for (headline, kind) in [
        (
            "a.c:3:7: runtime error: a check of next year",
            Kind::UndefinedBehavior,
        ),
        ("ubsan: add-overflow by 0x000055d3", Kind::UndefinedBehavior),
        ("==7==ERROR: RealtimeSanitizer: blocking-call", Kind::Other),
        (
            "==7==AddressSanitizer: hard rss limit exhausted (9Mb vs 20Mb)",
            Kind::OutOfMemory,
        ),
    ] {
        let report = parse(&format!("{headline}\n{FRAME}"));
        assert_eq!(report.map(|it| it.kind), Some(kind), "{headline}");
    }
}

#[test]
fn an_interpreters_error_has_no_stack_of_a_sanitizers() {
    assert_eq!(parse("a.js:3:7: runtime error: no such variable\n"), None);
}
