//! The registers, in the order and under the names that gdb expects of x86-64 Linux.

use gdbstub::arch::{self, Arch};
use rootward_timeline::Registers;
use std::sync::LazyLock;

/// rax, rbx, rcx, rdx, rsi, rdi, rbp and rsp come first, and then r8 to r15.
const GENERAL_ORDER: [usize; 16] = [0, 3, 1, 2, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15];
const SEGMENTS: [(&str, u32); 6] = [
    ("cs", 0x33),
    ("ss", 0x2b),
    ("ds", 0),
    ("es", 0),
    ("fs", 0),
    ("gs", 0),
];
/// The bit that is always set, and the one that allows interrupts.
const FIXED_FLAGS: u64 = 0x202;

/// Offsets in an `xsave` area.
const X87_STACK: usize = 32;
const XMM: usize = 160;
const YMM_HIGH: usize = 576;
const MXCSR: usize = 24;
const X87_TAGS: usize = 4;

const FLAGS_TYPE: &str = r#"<flags id="i386_eflags" size="4">
<field name="CF" start="0" end="0"/><field name="" start="1" end="1"/>
<field name="PF" start="2" end="2"/><field name="AF" start="4" end="4"/>
<field name="ZF" start="6" end="6"/><field name="SF" start="7" end="7"/>
<field name="IF" start="9" end="9"/><field name="DF" start="10" end="10"/>
<field name="OF" start="11" end="11"/></flags>"#;

const VECTOR_TYPE: &str = r#"<vector id="v4f" type="ieee_single" count="4"/>
<vector id="v2d" type="ieee_double" count="2"/><vector id="v16i8" type="int8" count="16"/>
<vector id="v8i16" type="int16" count="8"/><vector id="v4i32" type="int32" count="4"/>
<vector id="v2i64" type="int64" count="2"/>
<union id="vec128"><field name="v4_float" type="v4f"/><field name="v2_double" type="v2d"/>
<field name="v16_int8" type="v16i8"/><field name="v8_int16" type="v8i16"/>
<field name="v4_int32" type="v4i32"/><field name="v2_int64" type="v2i64"/>
<field name="uint128" type="uint128"/></union>"#;

pub(crate) enum X86 {}

impl Arch for X86 {
    type Usize = u64;
    type Registers = RegisterFile;
    type BreakpointKind = usize;
    type RegId = ();

    fn target_description_xml() -> Option<&'static str> {
        Some(&DESCRIPTION)
    }
}

/// Where a register's value is found.
#[derive(Clone, Copy)]
enum Source {
    General(usize),
    Pc,
    Flags,
    FsBase,
    Constant(u64),
    /// At this offset of the `xsave` area, and this long there.
    Saved(usize, usize),
    X87Tags,
}

struct Register {
    name: String,
    bytes: usize,
    ty: &'static str,
    source: Source,
}

/// A name, the types that it declares, and its registers.
type Feature = (&'static str, &'static str, Vec<Register>);

static FEATURES: LazyLock<[Feature; 5]> = LazyLock::new(|| {
    let one = |name: &str, bytes, ty, source| Register {
        name: name.into(),
        bytes,
        ty,
        source,
    };
    let saved = |name: String, bytes, ty, at| one(&name, bytes, ty, Source::Saved(at, bytes));
    let general = GENERAL_ORDER.map(|at| {
        let name = Registers::NAMES[at];
        let ty = if matches!(name, "rsp" | "rbp") {
            "data_ptr"
        } else {
            "int64"
        };
        one(name, 8, ty, Source::General(at))
    });
    let mut core = Vec::from(general);
    core.push(one("rip", 8, "code_ptr", Source::Pc));
    core.push(one("eflags", 4, "i386_eflags", Source::Flags));
    core.extend(
        SEGMENTS.map(|(name, value)| one(name, 4, "int32", Source::Constant(value.into()))),
    );
    core.extend((0..8).map(|n| saved(format!("st{n}"), 10, "i387_ext", X87_STACK + 16 * n)));
    let x87_control = [
        ("fctrl", Source::Saved(0, 2)),
        ("fstat", Source::Saved(2, 2)),
        ("ftag", Source::X87Tags),
        ("fiseg", Source::Saved(12, 4)),
        ("fioff", Source::Saved(8, 4)),
        ("foseg", Source::Saved(20, 4)),
        ("fooff", Source::Saved(16, 4)),
        ("fop", Source::Saved(6, 2)),
    ];
    core.extend(x87_control.map(|(name, source)| one(name, 4, "int", source)));
    let xmm = (0..16).map(|n| saved(format!("xmm{n}"), 16, "vec128", XMM + 16 * n));
    let sse = xmm
        .chain([saved("mxcsr".into(), 4, "int", MXCSR)])
        .collect();
    let ymm = (0..16).map(|n| saved(format!("ymm{n}h"), 16, "uint128", YMM_HIGH + 16 * n));
    let linux = vec![one("orig_rax", 8, "int", Source::Constant(u64::MAX))];
    let bases = vec![
        one("fs_base", 8, "int", Source::FsBase),
        one("gs_base", 8, "int", Source::Constant(0)),
    ];
    [
        ("core", FLAGS_TYPE, core),
        ("sse", VECTOR_TYPE, sse),
        ("linux", "", linux),
        ("segments", "", bases),
        ("avx", "", ymm.collect()),
    ]
});

static DESCRIPTION: LazyLock<String> = LazyLock::new(|| {
    let mut xml =
        String::from("<target><architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi>");
    for (name, types, registers) in &*FEATURES {
        xml += &format!(r#"<feature name="org.gnu.gdb.i386.{name}">{types}"#);
        for register in registers {
            let (name, bits, ty) = (&register.name, 8 * register.bytes, register.ty);
            xml += &format!(r#"<reg name="{name}" bitsize="{bits}" type="{ty}"/>"#);
        }
        xml.push_str("</feature>");
    }
    xml + "</target>"
});

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RegisterFile {
    pub general: Registers,
    /// An `xsave` area. Registers beyond its end are shown as unavailable.
    pub saved: Vec<u8>,
}

impl RegisterFile {
    fn value(&self, source: Source) -> Option<u128> {
        Some(match source {
            Source::General(at) => self.general.general[at].into(),
            Source::Pc => self.general.pc.into(),
            Source::Flags => (self.general.flags | FIXED_FLAGS).into(),
            Source::FsBase => self.general.fs_base.into(),
            Source::Constant(value) => value.into(),
            Source::Saved(at, length) => {
                let mut bytes = [0; 16];
                bytes[..length].copy_from_slice(self.saved.get(at..at + length)?);
                u128::from_le_bytes(bytes)
            }
            // One bit says that a register is in use. gdb wants two, both set if it is not.
            Source::X87Tags => {
                let used = self.saved.get(X87_TAGS)?;
                let empty = (0..8).filter(|n| used >> n & 1 == 0);
                empty.map(|n| 0b11 << (2 * n)).sum()
            }
        })
    }
}

impl arch::Registers for RegisterFile {
    type ProgramCounter = u64;

    fn pc(&self) -> u64 {
        self.general.pc
    }

    fn gdb_serialize(&self, mut write: impl FnMut(Option<u8>)) {
        for register in FEATURES.iter().flat_map(|(.., registers)| registers) {
            let value = self.value(register.source).map(u128::to_le_bytes);
            (0..register.bytes).for_each(|at| write(value.map(|bytes| bytes[at])));
        }
    }

    /// Writes are refused later. An error here would end the session.
    fn gdb_deserialize(&mut self, _: &[u8]) -> Result<(), ()> {
        Ok(())
    }
}
