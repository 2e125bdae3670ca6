//! The events that need no performance counters.
//!
//! Stored models name these, so an event keeps its name and its meaning for good.

use crate::event::{Event, Family, Recipe};
use crate::sensors::{EdgeFigure, Quantity, Usage};

const fn sized(symbols: &'static str, size: &'static [usize]) -> Family {
    Family { symbols, size }
}

const fn plain(symbols: &'static str) -> Family {
    sized(symbols, &[])
}

const MALLOC: Family = sized("malloc", &[0]);
const CALLOC: Family = sized("calloc", &[0, 1]);
const REALLOC: Family = sized("realloc", &[1]);
const FREE: Family = plain("free");
// In glibc, `memcpy` and `memmove` are one piece of code.
const MEMCPY: Family = sized("memcpy memmove __asan_memcpy __asan_memmove", &[2]);
const MEMSET: Family = sized("memset __asan_memset", &[2]);
const MEMCMP: Family = plain("memcmp bcmp");
const STRCMP: Family = plain("strcmp strncmp strcasecmp");
const STRLEN: Family = plain("strlen");
const STRCHR: Family = plain("memchr strchr strrchr strstr");
const STRCPY: Family = plain("strcpy strncpy strcat strdup");
const STRTOL: Family = plain("strtol strtoul strtod __isoc23_strtol __isoc23_strtoul");
const SPRINTF: Family =
    plain("sprintf snprintf vsnprintf __sprintf_chk __snprintf_chk __vsnprintf_chk");
const PRINTF: Family = plain("printf fprintf __printf_chk __fprintf_chk");
const FWRITE: Family = plain("fwrite fputs puts fputc putc putchar");
const FREAD: Family = plain("fread fgets fgetc getc");
const POW: Family = plain("pow exp log ldexp");
const LONGJMP: Family = plain("longjmp _longjmp siglongjmp __longjmp_chk __cxa_throw");

/// Functions that are called only to report a crash. A leading `*` stands for any prefix.
pub(crate) const REPORTERS: [&str; 10] = [
    "abort",
    "__assert_fail",
    "__stack_chk_fail",
    "__chk_fail",
    "__asan_on_error",
    "__ubsan_on_report",
    "__msan_warning_noreturn",
    "__msan_warning_with_origin_noreturn",
    "_ZN9__gnu_cxx27__verbose_terminate_handlerEv",
    "*rust_begin_unwind",
];

const fn call(
    name: &'static str,
    class: &'static str,
    of: &'static Family,
    what: Quantity,
) -> Event {
    Event::new(name, class, Recipe::Calls(of, what))
}

const fn usage(name: &'static str, class: &'static str, what: Usage) -> Event {
    Event::new(name, class, Recipe::Usage(what))
}

const fn edges(name: &'static str, class: &'static str, what: EdgeFigure) -> Event {
    Event::new(name, class, Recipe::Edges(what))
}

#[rustfmt::skip]
pub(crate) const EVENTS: &[Event] = &[
    Event::new("minor-faults",  "page-faults", Recipe::MinorFaults),
    Event::new("major-faults",  "page-faults", Recipe::MajorFaults),
    Event::new("task-clock",    "time",        Recipe::TaskClock),
    Event::new("tasks.started", "tasks",       Recipe::Tasks),

    usage("memory.peak-mapped",   "mapped-memory",   Usage::Status("VmPeak")),
    usage("memory.data",          "mapped-memory",   Usage::Status("VmData")),
    usage("memory.anonymous",     "resident-memory", Usage::Status("RssAnon")),
    usage("memory.stack",         "stack",           Usage::Status("VmStk")),
    usage("read.syscalls",        "input",           Usage::Io("syscr")),
    usage("read.bytes",           "input",           Usage::Io("rchar")),

    call("malloc.calls",    "allocations",      &MALLOC,  Quantity::Calls),
    call("malloc.bytes",    "allocated-bytes",  &MALLOC,  Quantity::Bytes),
    call("malloc.largest",  "allocated-bytes",  &MALLOC,  Quantity::Largest),
    call("malloc.smallest", "allocation-sizes", &MALLOC,  Quantity::Smallest),
    call("malloc.sizes",    "allocation-sizes", &MALLOC,  Quantity::Sizes),
    call("malloc.callers",  "callers",          &MALLOC,  Quantity::Callers),
    call("malloc.depth",    "stack",            &MALLOC,  Quantity::Depth),
    call("calloc.calls",    "allocations",      &CALLOC,  Quantity::Calls),
    call("calloc.bytes",    "allocated-bytes",  &CALLOC,  Quantity::Bytes),
    call("realloc.calls",   "reallocations",    &REALLOC, Quantity::Calls),
    call("realloc.bytes",   "allocated-bytes",  &REALLOC, Quantity::Bytes),
    call("realloc.largest", "allocated-bytes",  &REALLOC, Quantity::Largest),
    call("realloc.sizes",   "allocation-sizes", &REALLOC, Quantity::Sizes),
    call("realloc.depth",   "stack",            &REALLOC, Quantity::Depth),
    call("free.calls",      "releases",         &FREE,    Quantity::Calls),
    call("memcpy.calls",    "copies",           &MEMCPY,  Quantity::Calls),
    call("memcpy.bytes",    "copied-bytes",     &MEMCPY,  Quantity::Bytes),
    call("memcpy.largest",  "copied-bytes",     &MEMCPY,  Quantity::Largest),
    call("memcpy.callers",  "callers",          &MEMCPY,  Quantity::Callers),
    call("strcpy.calls",    "copies",           &STRCPY,  Quantity::Calls),
    call("memset.calls",    "fills",            &MEMSET,  Quantity::Calls),
    call("memset.bytes",    "fills",            &MEMSET,  Quantity::Bytes),
    call("memset.callers",  "callers",          &MEMSET,  Quantity::Callers),
    call("memcmp.calls",    "comparisons",      &MEMCMP,  Quantity::Calls),
    call("strcmp.calls",    "comparisons",      &STRCMP,  Quantity::Calls),
    call("strlen.calls",    "scans",            &STRLEN,  Quantity::Calls),
    call("strchr.calls",    "scans",            &STRCHR,  Quantity::Calls),
    call("strtol.calls",    "numbers",          &STRTOL,  Quantity::Calls),
    call("pow.calls",       "numbers",          &POW,     Quantity::Calls),
    call("sprintf.calls",   "formatting",       &SPRINTF, Quantity::Calls),
    call("printf.calls",    "output",           &PRINTF,  Quantity::Calls),
    call("fwrite.calls",    "output",           &FWRITE,  Quantity::Calls),
    call("fread.calls",     "input",            &FREAD,   Quantity::Calls),
    call("longjmp.calls",   "exceptions",       &LONGJMP, Quantity::Calls),

    edges("edges.taken",       "coverage",    EdgeFigure::Between(1, 255)),
    edges("edges.stretches",   "coverage",    EdgeFigure::Stretches),
    edges("edges.hits",        "edge-hits",   EdgeFigure::Hits),
    edges("edges.hottest",     "edge-hits",   EdgeFigure::Hottest),
    edges("edges.counts",      "edge-counts", EdgeFigure::Counts),
    edges("edges.hit-1",       "rare-edges",  EdgeFigure::Between(1, 1)),
    edges("edges.hit-2",       "rare-edges",  EdgeFigure::Between(2, 2)),
    edges("edges.hit-3",       "rare-edges",  EdgeFigure::Between(3, 3)),
    edges("edges.hit-4-7",     "warm-edges",  EdgeFigure::Between(4, 7)),
    edges("edges.hit-8-15",    "warm-edges",  EdgeFigure::Between(8, 15)),
    edges("edges.hit-16-31",   "warm-edges",  EdgeFigure::Between(16, 31)),
    edges("edges.hit-32-127",  "hot-edges",   EdgeFigure::Between(32, 127)),
    edges("edges.hit-128-255", "hot-edges",   EdgeFigure::Between(128, 255)),
];

/// Each family once.
pub(crate) fn families() -> Vec<&'static Family> {
    let mut families = Vec::new();
    for event in EVENTS {
        if let Recipe::Calls(family, _) = event.recipe
            && !families.contains(&family)
        {
            families.push(family);
        }
    }
    families
}
