#!/bin/bash
# Rewrites reports/ from real runs of programs/. Needs gcc, clang with its runtimes, libc++ and rustc.
set -u
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cp "$here"/programs/* "$work"
cd "$work" || exit

build() { name=$1; shift; "$@" -g -o "$name" 2>/dev/null || echo "cannot build $name" >&2; }
capture() { # the report's name, then the command
    name=$1; shift
    { "$@" >output 2>&1; } 2>/dev/null
    # Keeps this machine's folders out, and the long tails of shadow bytes and deep stacks.
    sed -E "s|$work|/build|g; /^ +#([2-9][0-9]|[0-9]{3}) /d; /^Shadow bytes/,/Right alloca/d" \
        output >"$here/reports/$name.txt"
}
each() { program=$1; shift; for fault; do capture "$program-$fault" "./$program" "$fault"; done; }
fuzz() { printf %s "$1" >input; capture "fuzzer-$1" ./fuzzer "${@:2}" input; }

export ASAN_OPTIONS=detect_stack_use_after_return=1
for cc in gcc clang; do
    build $cc-asan $cc -fsanitize=address faults.c
    each $cc-asan heap-overflow heap-underflow global-overflow use-after-free double-free null leak too-big
    ASAN_OPTIONS=symbolize=0:color=always capture $cc-asan-raw ./$cc-asan use-after-free
    build $cc-ubsan $cc -fsanitize=undefined faults.c
    each $cc-ubsan signed-overflow
    UBSAN_OPTIONS=print_stacktrace=1:print_summary=1:report_error_type=1 capture $cc-ubsan-stack ./$cc-ubsan global-overflow
    build $cc-tsan $cc -fsanitize=thread faults.c
    capture $cc-tsan-race setarch -R ./$cc-tsan race
done
each gcc-asan stack-overflow bad-free recursion wild
each clang-asan straddle memcpy overlap negative-size use-after-scope use-after-return call divide
each clang-ubsan null
TSAN_OPTIONS=symbolize=0 capture clang-tsan-raw setarch -R ./clang-tsan race
build msan clang -fsanitize=memory -fsanitize-memory-track-origins=2 faults.c
capture msan-heap setarch -R ./msan uninitialized
capture msan-local setarch -R ./msan uninitialized-local
build fuzzer clang -DFUZZER -fsanitize=fuzzer faults.c
fuzz assert
fuzz exit
fuzz hang -timeout=1
build fuzzer clang -DFUZZER -fsanitize=fuzzer,address faults.c
fuzz big
build glibc gcc -fstack-protector-all faults.c
each glibc assert smash double-free bad-free top-size
build fortify gcc -O1 -D_FORTIFY_SOURCE=2 faults.c
each fortify smash
build libstdc++ g++ -D_GLIBCXX_ASSERTIONS faults.cc
each libstdc++ at index throw terminate
build libc++ clang++ -stdlib=libc++ faults.cc
each libc++ at throw
build cxx-asan clang++ -fsanitize=address faults.cc
each cxx-asan mismatch method
build rust rustc faults.rs
RUST_BACKTRACE=0 each rust index cannot-unwind allocation recursion
RUST_BACKTRACE=1 capture rust-backtrace ./rust index
