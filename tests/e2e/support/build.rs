//! Compiles test programs, and keeps the binaries until their source or compiler changes.

use super::program::FOLDER;
use super::{Outcome, Program, Stop, run_tool};
use nix::fcntl::{Flock, FlockArg};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Undoes the hardening that some distributions turn on, which changes how a program dies.
const C_FLAGS: &str = "-g -w -fno-stack-protector -U_FORTIFY_SOURCE";
const RUST_FLAGS: &str = "-g --edition=2021 -Awarnings";

#[derive(Clone, Copy)]
pub enum Compiler {
    Gcc,
    Clang,
    Afl,
    Musl,
    Rustc,
}

impl Compiler {
    fn command(self, program: &Program) -> &'static str {
        match (self, program.file_name().ends_with(".cpp")) {
            (Self::Gcc, false) => "gcc",
            (Self::Gcc, true) => "g++",
            (Self::Clang, false) => "clang",
            (Self::Clang, true) => "clang++",
            (Self::Afl, _) => "afl-clang-fast",
            (Self::Musl, _) => "musl-gcc",
            (Self::Rustc, _) => "rustc",
        }
    }
}

/// One way to compile a program.
#[derive(Clone, Copy)]
pub struct Build {
    pub name: &'static str,
    compiler: Compiler,
    flags: &'static str,
}

impl Build {
    pub const GCC_O0: Self = Self::new("gcc-O0", Compiler::Gcc, "-O0");
    pub const GCC_O2: Self = Self::new("gcc-O2", Compiler::Gcc, "-O2");
    pub const GCC_ASAN: Self = Self::new("gcc-asan", Compiler::Gcc, "-O1 -fsanitize=address");
    pub const CLANG_O0: Self = Self::new("clang-O0", Compiler::Clang, "-O0");
    pub const CLANG_O2: Self = Self::new("clang-O2", Compiler::Clang, "-O2");
    pub const CLANG_ASAN: Self = Self::new("clang-asan", Compiler::Clang, "-O1 -fsanitize=address");
    pub const RUSTC_CHECKED: Self =
        Self::new("rustc-O3-checked", Compiler::Rustc, "-O -Cdebug-assertions");

    pub const fn new(name: &'static str, compiler: Compiler, flags: &'static str) -> Self {
        Self {
            name,
            compiler,
            flags,
        }
    }

    /// The program's binary, from the cache that all tests share.
    pub fn of(self, program: &Program) -> Outcome<PathBuf> {
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bin");
        self.compile(program, &cache.join(self.name))
    }

    /// Compiles into `folder`, unless the binary there is up to date.
    pub fn compile(self, program: &Program, folder: &Path) -> Outcome<PathBuf> {
        let compiler = self.compiler.command(program);
        let version = run_tool(Command::new(compiler).arg("--version"))?;
        let binary = folder.join(program.stem());
        let mut commands = self.commands(program, &binary);
        let header = fs::read_to_string(Path::new(FOLDER).join("input.h"))?;
        let recipe = format!("{version}{commands:?}\n{header}{}", program.text);

        fs::create_dir_all(folder)?;
        let lock = File::create(binary.with_extension("lock"))?;
        let _lock = Flock::lock(lock, FlockArg::LockExclusive).map_err(|(_, error)| error)?;
        let stamp = binary.with_extension("recipe");
        if binary.exists() && fs::read_to_string(&stamp).is_ok_and(|old| old == recipe) {
            return Ok(binary);
        }
        fs::write(&stamp, "")?;
        for command in &mut commands {
            if let Err(failure) = run_tool(command) {
                self.require_runtimes(compiler, &binary)?;
                return Err(failure);
            }
        }
        fs::write(&stamp, recipe)?;
        Ok(binary)
    }

    fn commands(self, program: &Program, binary: &Path) -> Vec<Command> {
        let command = |output: &Path| {
            let mut command = Command::new(self.compiler.command(program));
            let base = match self.compiler {
                Compiler::Rustc => RUST_FLAGS,
                _ => C_FLAGS,
            };
            command.args(base.split(' ').chain(self.flags.split(' ')));
            command
                .args(&program.flags)
                .arg(&program.path)
                .arg("-o")
                .arg(output);
            // Some compilers leave split debug info in the working directory.
            command.current_dir(binary.parent().unwrap_or(binary));
            command
        };
        let Some(flag) = &program.library_flag else {
            return vec![command(binary)];
        };
        let stem = program.stem();
        let mut library = command(&binary.with_file_name(format!("lib{stem}.so")));
        library.args([flag, "-shared", "-fPIC"]);
        let mut main = command(binary);
        main.args(["-L.", &format!("-l{stem}"), "-Wl,-rpath,$ORIGIN"]);
        vec![library, main]
    }

    /// Skips the test if even an empty program cannot be linked with this build's sanitizers.
    fn require_runtimes(self, compiler: &str, binary: &Path) -> Outcome {
        let Some(flag) = self
            .flags
            .split(' ')
            .find(|flag| flag.starts_with("-fsanitize="))
        else {
            return Ok(());
        };
        let source = binary.with_extension("probe.c");
        fs::write(&source, "int main(void) {}")?;
        let mut command = Command::new(compiler);
        command
            .arg(flag)
            .arg(source)
            .arg("-o")
            .arg(binary.with_extension("probe"));
        match run_tool(&mut command) {
            Ok(_) => Ok(()),
            Err(_) => Err(Stop::Skip(format!("{compiler} has no runtime for {flag}"))),
        }
    }
}
