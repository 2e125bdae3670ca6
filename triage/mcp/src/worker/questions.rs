//! The answers to questions about a recording.

use super::shapes::{dump, input_bytes, joined, located, place};
use super::source::Source;
use crate::answer::{Page, Refusal};
use crate::calls::{Call, Evaluate, LastWrite, Variables, WhereFrom};
use rootward_finding::Place;
use rootward_inquiry::{
    Content, Deed, Error, Holder, Hop, Inquiry, Operand, Part, Point, Reading, Region, Site, Write,
};
use rootward_report as report;
use serde_json::{Value, json};

const FRAMES: usize = 12;
const CALLERS_OF_WRITE: usize = 4;
const VALUES: usize = 20;
const HOPS: usize = 10;
const LINES: usize = 12;
const MOST_BYTES: usize = 512;
const REGISTERS: [&str; 16] = rootward_timeline::Registers::NAMES;

const EXACT: &str = "exact: seen in a replay of the crash";
const OTHER_TURN: &str = "approximate: the line is right, but this may be another of its runs than the one that was meant";
const TURNS_DROPPED: &str = "approximate: a long loop was not kept whole, so some of its turns are \
                             missing or stand in for others";
const INCOMPLETE: &str = "incomplete: the value could not be followed past the last line here";

pub struct Questions<'q, 'a> {
    pub inquiry: &'q Inquiry<'a>,
    pub source: &'q Source<'q>,
}

impl Questions<'_, '_> {
    pub fn answer(&self, call: &Call) -> Result<Value, Refusal> {
        let when = call
            .when()
            .ok_or_else(|| Refusal::new("that is no question"))?;
        let (mut point, mut is_sure) = self.inquiry.find(when.at)?;
        if when.after_line {
            let after = self.inquiry.after_line(point)?;
            (point, is_sure) = (after.0, is_sure && after.1);
        }
        let mut answer = match call {
            Call::Variables(it) => self.variables(point, it)?,
            Call::Evaluate(it) => self.evaluate(point, it)?,
            Call::WhereFrom(it) => self.where_from(point, it)?,
            Call::LastWrite(it) => self.last_write(point, it)?,
            Call::Stack(it) => self.stack(point, it.offset)?,
            _ => self.lines_before(point)?,
        };
        if answer["how_sure"].is_null() {
            answer["how_sure"] = json!(if is_sure { EXACT } else { OTHER_TURN });
        }
        let moment = self.site(&self.inquiry.site(point)?, json!({}));
        Ok(joined(
            answer,
            json!({"crash": self.source.crash.crash.id, "moment": moment}),
        ))
    }

    fn located(&self, at: &Place, more: Value) -> Value {
        located(at, self.source.line(at).as_deref(), more)
    }

    fn site(&self, site: &Site, more: Value) -> Value {
        self.located(&site.place, joined(json!({"at": site.handle}), more))
    }

    fn stack(&self, point: Point, offset: u32) -> Result<Value, Error> {
        let (stack, page) = (self.inquiry.stack(point)?, Page::new(offset, FRAMES));
        let frames = Vec::from_iter(stack.iter().enumerate());
        Ok(page.list("frames", &frames, |(index, call)| {
            let library = (!call.is_own).then_some(true);
            self.located(&call.place, json!({"frame": index, "is_library": library}))
        }))
    }

    fn variables(&self, point: Point, call: &Variables) -> Result<Value, Error> {
        let scope = self.inquiry.scope(point, call.frame)?;
        let page = Page::new(call.offset, VALUES);
        let (variables, total) = self.inquiry.variables(&scope, page.0.clone())?;
        let values = match self.inquiry.line_values(&scope) {
            Err(Error::NotSliced | Error::OutsideSlice) => Vec::new(),
            values => values?,
        };
        let values = values.iter().filter(|_| call.offset == 0).map(|it| {
            let role = match it.part {
                Part::Used => "in a register".to_owned(),
                Part::Loaded => "loaded".to_owned(),
                Part::Stored => "stored".to_owned(),
                Part::Passed(routine) => format!("passed to {routine}"),
            };
            joined(
                self.operand(&it.operand),
                json!({"role": role, "column": it.column}),
            )
        });
        let registers = REGISTERS.iter().zip(scope.registers.general);
        let registers = registers.map(|(name, value)| match self.inquiry.is_withheld(value) {
            true => format!("{name}=*"),
            false => format!("{name}={value:#x}"),
        });
        let has_no_names = total == 0;
        Ok(json!({
            "frame": self.frame(&scope),
            "variables": Vec::from_iter(variables.iter().map(|it| self.reading(it))),
            "next_offset": page.next_offset(total),
            "line_values": Vec::from_iter(values),
            "registers": has_no_names.then(|| Vec::from_iter(registers).join(" ")),
            "note": has_no_names.then_some("the build names no variables here; match `line_values` to the source by their columns"),
        }))
    }

    fn frame(&self, scope: &rootward_inquiry::Scope) -> Value {
        let own = json!({"frame": scope.index});
        match scope.index {
            0 => Value::Null,
            _ => self.located(&scope.call.place, own),
        }
    }

    fn evaluate(&self, point: Point, call: &Evaluate) -> Result<Value, Refusal> {
        let scope = self.inquiry.scope(point, call.frame)?;
        let page = Page::new(call.offset, VALUES);
        if let Some(length) = call.bytes {
            if !(1..=MOST_BYTES).contains(&length) {
                return Err(Refusal::new(format!("`bytes` can be 1 to {MOST_BYTES}")));
            }
            let (address, bytes) = self.inquiry.bytes_at(&scope, &call.expression, length)?;
            let rows = dump(&bytes, |it| format!("{:#x}", address.wrapping_add(it)));
            return Ok(json!({"frame": self.frame(&scope), "untrusted_bytes": rows}));
        }
        let (whole, parts) = self
            .inquiry
            .value_of(&scope, &call.expression, page.0.clone())?;
        let next_offset = match whole.content {
            Content::Parts(count) => page.next_offset(count.map_or(usize::MAX, |it| it as usize)),
            _ => None,
        };
        let fields = json!({
            "frame": self.frame(&scope),
            "address": whole.address.map(|it| format!("{it:#x}")),
            "parts": Vec::from_iter(parts.iter().map(|it| self.reading(it))),
            "next_offset": next_offset,
        });
        Ok(joined(self.reading(&whole), fields))
    }

    fn where_from(&self, point: Point, call: &WhereFrom) -> Result<Value, Error> {
        let lineage = match &call.expression {
            Some(it) => self
                .inquiry
                .origin_of(&self.inquiry.scope(point, call.frame)?, it)?,
            None => self.inquiry.origin_at(point)?,
        };
        let (hops, page) = (&lineage.hops, Page::new(call.offset, HOPS));
        let mut subjects = lineage.subjects.iter().map(|it| self.operand(it));
        let is_incomplete = hops.last().is_none_or(|it| it.deed == Deed::Unseen);
        let next_offset = page.next_offset(hops.len());
        Ok(json!({
            "subject": subjects.next(),
            "other_operands": Vec::from_iter(subjects),
            "history": Vec::from_iter(page.of(hops).map(|it| self.hop(it))),
            "oldest": next_offset.and(hops.last()).map(|it| self.hop(it)),
            "next_offset": next_offset,
            "how_sure": is_incomplete.then_some(INCOMPLETE).or((!lineage.is_exact).then_some(TURNS_DROPPED)),
        }))
    }

    fn hop(&self, hop: &Hop) -> Value {
        let what = match hop.deed {
            Deed::Passed => "passed on or returned".to_owned(),
            Deed::Loaded => "loaded".to_owned(),
            Deed::Stored => "stored".to_owned(),
            Deed::Copied(routine) => format!("copied by {routine}"),
            Deed::Computed => "computed".to_owned(),
            Deed::Constant => "made from a constant".to_owned(),
            Deed::Input(offset) => format!("read from the input, at offset {offset}"),
            Deed::Returned(routine) => format!("returned by {routine}"),
            Deed::Filled => "memory is filled with it".to_owned(),
            Deed::Fresh { is_zeroed: true } => "allocated as zeros, and never written".to_owned(),
            Deed::Fresh { .. } => "allocated, and never written: uninitialised".to_owned(),
            Deed::Initial => "used as it was when the program was loaded".to_owned(),
            Deed::Outside => "given by the kernel or the processor".to_owned(),
            Deed::Unseen => "used; what made it was not seen".to_owned(),
        };
        let fields = json!({
            "what": what,
            "name": hop.name,
            "value": hop.value.map(report::value),
            "other_operands": Vec::from_iter(hop.others.iter().map(|it| self.operand(it))),
            "earlier_turns_left_out": Some(hop.more_turns).filter(|it| *it > 0),
        });
        self.site(&hop.site, fields)
    }

    fn last_write(&self, point: Point, call: &LastWrite) -> Result<Value, Error> {
        let scope = self.inquiry.scope(point, call.frame)?;
        let (address, size, write) = self.inquiry.last_write(&scope, &call.expression)?;
        let (at, what) = match write {
            Write::Never => (
                None,
                "nothing has written it since the program started".to_owned(),
            ),
            Write::Allocated(at) => (Some(at), "allocated here, and not written since".to_owned()),
            Write::Replayed(at, Some(routine)) => (
                Some(at),
                format!("written by {routine}; `at` is just before"),
            ),
            Write::Replayed(at, None) => (Some(at), "written here; `at` is just before".to_owned()),
            Write::Watched(at) => (Some(at), "written here; `at` is just after".to_owned()),
            Write::Kernel(at, call, offset) => {
                let from = offset.map(|it| format!(", from offset {it} of the input"));
                let from = from.unwrap_or_default();
                (Some(at), format!("written by the system call {call}{from}"))
            }
        };
        let describe = |at| {
            let stack = self.inquiry.stack(at).unwrap_or_default();
            let own = stack.iter().filter(|it| it.is_own);
            let callers = own.skip(1).take(CALLERS_OF_WRITE);
            let callers = Vec::from_iter(callers.map(|it| self.located(&it.place, json!({}))));
            Ok::<_, Error>(self.site(&self.inquiry.site(at)?, json!({"callers": callers})))
        };
        let bits = 8 * if size.is_power_of_two() { size } else { 1 };
        Ok(json!({
            "memory": format!("*(u{bits}*){address:#x}"),
            "what": what,
            "write": at.map(describe).transpose()?,
        }))
    }

    fn lines_before(&self, point: Point) -> Result<Value, Error> {
        let (visits, is_whole) = self.inquiry.lines_before(point, LINES)?;
        let lines = visits.iter().map(|visit| {
            let comparisons = visit.comparisons.iter().map(|it| {
                let operands = Vec::from_iter(it.operands.iter().map(|it| self.operand(it)));
                json!({"operands": operands, "signed": it.is_signed})
            });
            self.site(
                &visit.site,
                json!({"compared": Vec::from_iter(comparisons)}),
            )
        });
        let last = visits.last().filter(|_| visits.len() == LINES);
        Ok(json!({
            "lines": Vec::from_iter(lines),
            "next_at": last.map(|it| &it.site.handle),
            "how_sure": (!is_whole).then_some(TURNS_DROPPED),
        }))
    }

    fn operand(&self, operand: &Operand) -> Value {
        json!({
            "value": operand.value.map(report::value),
            "name": operand.name,
            "at": operand.expression.as_ref().map(|_| &operand.handle),
            "expression": operand.expression,
            "input_bytes": input_bytes(&operand.input, self.inquiry.input()),
            "points_into": operand.region.as_ref().map(region),
        })
    }

    fn reading(&self, reading: &Reading) -> Value {
        let value = match reading.content {
            Content::Number(value) => report::value(value),
            Content::Float(value) => format!("{value:?}"),
            Content::Parts(Some(count)) => format!("<{}>", report::count(count, "part")),
            Content::Parts(None) => "<an array of unknown length>".to_owned(),
            Content::OptimisedAway => "<optimised away>".to_owned(),
            Content::Unreadable => "<in memory that is not mapped>".to_owned(),
            Content::Withheld => "<withheld>".to_owned(),
        };
        let text = reading.text.as_ref().map(|bytes| {
            let end = bytes.iter().rposition(|it| *it != 0).map_or(0, |it| it + 1);
            bytes[..bytes.len().min(end + 1)].escape_ascii().to_string()
        });
        json!({
            "name": reading.name,
            "type": reading.ty.as_deref().map(report::short_name),
            "value": value,
            "untrusted_text": text,
            "input_bytes": input_bytes(&reading.input, self.inquiry.input()),
            "points_into": reading.region.as_ref().map(region),
        })
    }
}

fn region(region: &Region) -> String {
    let (size, offset) = (region.size, region.offset);
    let told = |verb: &str, site: &Option<Box<Site>>| {
        let text = |it: &Site| format!(", {verb} at {} ({})", place(&it.place), it.handle);
        site.as_deref().map(text).unwrap_or_default()
    };
    let object = match &region.holder {
        Holder::Input => format!("the input's {size} bytes"),
        Holder::Global(name) => format!("the {size} bytes of `{}`", report::short_name(name)),
        Holder::Block { allocated, freed } => {
            let life = told("allocated", allocated) + &told("freed", freed);
            format!("a block of {size} bytes{life}")
        }
    };
    let past = if offset >= size {
        ", past the end,"
    } else {
        ""
    };
    format!("offset {offset}{past} of {object}")
}
