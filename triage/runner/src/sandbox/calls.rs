//! The seccomp filters. Each has one action.

use super::requests::{BY_FOLDER, BY_PATH};
use crate::sys::FIRST_EXEC;
use libc::c_long;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch, sock_filter,
};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

const SYS_SETXATTRAT: c_long = 463;
const SYS_REMOVEXATTRAT: c_long = 466;
const SYS_FILE_SETATTR: c_long = 469;
const FS_IOC_FSSETXATTR: u32 = 0x401c_5820;
/// How rr opens `mem` in a process's `/proc` entry.
pub const MEMORY_FLAGS: i32 = libc::O_RDWR | libc::O_CLOEXEC;
pub const ACCEPTING: [c_long; 2] = [libc::SYS_accept, libc::SYS_accept4];
const SOCKET_TYPE_MASK: u64 = 0xf;

/// Without these, no process leaves the run's group.
const LEAVING: [c_long; 2] = [libc::SYS_setsid, libc::SYS_setpgid];

/// Landlock does not protect a file's attributes, and seccomp cannot see which file is meant.
const ATTRIBUTES: [c_long; 21] = [
    libc::SYS_chmod,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchmodat2,
    libc::SYS_chown,
    libc::SYS_fchown,
    libc::SYS_lchown,
    libc::SYS_fchownat,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    SYS_SETXATTRAT,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    SYS_REMOVEXATTRAT,
    SYS_FILE_SETATTR,
];

/// Ways to what other processes own that pass by both Landlock and the rule on sockets.
const SIDE_DOORS: [c_long; 18] = [
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];

/// A call matches if it has no rules, or meets every condition of one.
type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

/// Calls that succeed and do nothing.
pub fn pretences(is_confined: bool, keeps_stderr: bool) -> &'static BpfProgram {
    static FILTERS: [OnceLock<BpfProgram>; 4] = [const { OnceLock::new() }; 4];
    FILTERS[usize::from(is_confined) * 2 + usize::from(keeps_stderr)].get_or_init(|| {
        let attributes = ATTRIBUTES.iter().filter(|_| is_confined);
        let mut rules = always(LEAVING.iter().chain(attributes));
        if keeps_stderr {
            let is_stderr = |at| vec![rule([int(at, SeccompCmpOp::Eq, 2)])];
            rules.insert(libc::SYS_close, is_stderr(0));
            rules.extend([libc::SYS_dup2, libc::SYS_dup3].map(|call| (call, is_stderr(1))));
        }
        compile(rules, SeccompAction::Errno(0))
    })
}

/// Calls that fail with `EACCES`.
pub fn refusals(network: bool, segments: &[i32]) -> Cow<'static, BpfProgram> {
    static FILTERS: [OnceLock<BpfProgram>; 2] = [const { OnceLock::new() }; 2];
    let make = || compile_refusals(network, segments);
    match segments {
        [] => Cow::Borrowed(FILTERS[usize::from(network)].get_or_init(make)),
        _ => Cow::Owned(make()),
    }
}

fn compile_refusals(network: bool, segments: &[i32]) -> BpfProgram {
    use SeccompCmpOp::{Eq, MaskedEq, Ne};
    let mut rules = always(&SIDE_DOORS);
    if !segments.is_empty() {
        let another: Vec<_> = segments.iter().map(|id| int(0, Ne, *id as u32)).collect();
        rules.insert(libc::SYS_shmat, vec![rule(another)]);
    }
    // Unix sockets stay shut even with the network open: the store listens on one.
    let internet = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let other_family = network.then(|| rule(internet.map(|it| int(0, Ne, it as u32))));
    rules.insert(libc::SYS_socket, other_family.into_iter().collect());
    // One of a pair of datagram sockets can still send to any address.
    let of_type = |kind: i32| rule([int(1, MaskedEq(SOCKET_TYPE_MASK), kind as u32)]);
    let mut pairs = Vec::from([libc::SOCK_DGRAM, libc::SOCK_RAW].map(of_type));
    pairs.push(rule([int(0, Ne, libc::AF_UNIX as u32)]));
    rules.insert(libc::SYS_socketpair, pairs);
    // A low limit ends another process as surely as a signal.
    let sets_limit = SeccompCondition::new(2, SeccompCmpArgLen::Qword, Ne, 0);
    let of_another = rule([int(0, Ne, 0), sets_limit.expect("a valid argument")]);
    rules.insert(libc::SYS_prlimit64, vec![of_another]);
    let flags = [libc::FS_IOC_SETFLAGS as u32, FS_IOC_FSSETXATTR];
    rules.insert(
        libc::SYS_ioctl,
        flags.map(|it| rule([int(1, Eq, it)])).into(),
    );
    let refuse = SeccompAction::Errno(libc::EACCES as u32);
    [without_x32().into(), compile(rules, refuse)].concat()
}

/// Which calls wait for Rootward's answer. Each has those of the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// Those that make a file which must not exist yet, or may open a process's memory.
    Files,
    /// Those that open a folder.
    Listing,
    /// Those that take a connection.
    Serving,
}

pub fn referrals(work: Work) -> &'static BpfProgram {
    static FILTERS: [OnceLock<BpfProgram>; 3] = [const { OnceLock::new() }; 3];
    FILTERS[work as usize].get_or_init(|| {
        let flagged = |at| {
            let folder = (work >= Work::Listing).then_some(libc::O_DIRECTORY as u32);
            let has = |flag: u32| rule([int(at, SeccompCmpOp::MaskedEq(flag.into()), flag)]);
            Vec::from_iter(folder.into_iter().chain([libc::O_EXCL as u32]).map(has))
        };
        let mut openat = flagged(2);
        openat.push(rule([
            int(0, SeccompCmpOp::Ne, libc::AT_FDCWD as u32),
            int(2, SeccompCmpOp::Eq, MEMORY_FLAGS as u32),
        ]));
        let mut rules = always(ACCEPTING.iter().filter(|_| work == Work::Serving));
        rules.extend([(libc::SYS_open, flagged(1)), (libc::SYS_openat, openat)]);
        compile_referrals(rules)
    })
}

/// Every call that names a file, to wait for Rootward's answer.
pub fn uses_of_files() -> &'static BpfProgram {
    static FILTER: LazyLock<BpfProgram> = LazyLock::new(|| {
        let mut rules = always(BY_PATH.iter().chain(&BY_FOLDER));
        let later = SeccompCondition::new(3, SeccompCmpArgLen::Qword, SeccompCmpOp::Ne, FIRST_EXEC);
        rules.insert(
            libc::SYS_execve,
            vec![rule([later.expect("a valid argument")])],
        );
        compile_referrals(rules)
    });
    &FILTER
}

fn compile_referrals(rules: Rules) -> BpfProgram {
    // seccompiler has no word for this action, so another stands in while it compiles.
    let mut filter = compile(rules, SeccompAction::Log);
    for instruction in &mut filter {
        if (instruction.code, instruction.k) == (RETURN, libc::SECCOMP_RET_LOG) {
            instruction.k = libc::SECCOMP_RET_USER_NOTIF;
        }
    }
    filter
}

const RETURN: u16 = (libc::BPF_RET | libc::BPF_K) as u16;

/// Refuses the x32 calls, which are the same calls under other numbers. A tracer skips a call by
/// making its number negative, and that must pass.
fn without_x32() -> [sock_filter; 4] {
    let at_least = (libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K) as u16;
    let load = (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16;
    [
        (load, 0, 0, 0),
        (at_least, 2, 0, 0x8000_0000),
        (at_least, 0, 1, 0x4000_0000),
        (RETURN, 0, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
    .map(|(code, jt, jf, k)| sock_filter { code, jt, jf, k })
}

fn always<'a>(calls: impl IntoIterator<Item = &'a c_long>) -> Rules {
    calls.into_iter().map(|call| (*call, Vec::new())).collect()
}

/// The kernel ignores the upper half of an `int` argument, so a rule must too.
fn int(argument: u8, compare: SeccompCmpOp, value: u32) -> SeccompCondition {
    SeccompCondition::new(argument, SeccompCmpArgLen::Dword, compare, value.into())
        .expect("a valid argument")
}

fn rule(conditions: impl Into<Vec<SeccompCondition>>) -> SeccompRule {
    SeccompRule::new(conditions.into()).expect("a rule with conditions")
}

fn compile(rules: Rules, action: SeccompAction) -> BpfProgram {
    SeccompFilter::new(rules, SeccompAction::Allow, action, TargetArch::x86_64)
        .and_then(BpfProgram::try_from)
        .expect("a short filter whose actions differ")
}
