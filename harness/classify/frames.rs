//! Stack frames, in the forms that LLVM, Julia and the sanitizers print.

use itertools::Itertools;

use super::signature;
use crate::base::pattern;

/// LLVM prints at most 256 frames; a trace that nears that is a runaway recursion.
const DEEP: usize = 240;
const KEPT: usize = 1024;
const SHOWN: usize = 5;
/// More would make the signature depend on what each build inlined.
const SIGNED: usize = 2;

#[derive(Debug)]
struct Frame {
    address: Option<String>,
    /// The qualified name, without parameters. Empty when the frame has none.
    name: String,
    /// The frame's library or source file.
    place: String,
    /// A part of a function that the optimiser split off, which no library exports.
    clone: bool,
}

#[derive(Debug, Default)]
pub struct Trace {
    frames: Vec<Frame>,
}

impl Trace {
    /// Takes the line if it is a frame. Julia's frames look like prose, so they count only after its banner.
    pub fn push(&mut self, line: &str, julia: bool) -> bool {
        let Some(frame) = native(line).or_else(|| julia.then(|| julia_frame(line)).flatten())
        else {
            return false;
        };
        if self.frames.len() < KEPT {
            self.frames.push(frame);
        }
        true
    }

    pub fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    pub fn is_overflow(&self) -> bool {
        self.frames.len() >= DEEP
    }

    /// The top frames that belong to the compiler, for people.
    pub fn top(&self) -> Vec<String> {
        let own = self.frames.iter().filter(|frame| frame.is_own());
        own.map(|frame| frame.name.clone())
            .dedup()
            .take(SHOWN)
            .collect()
    }

    /// The frames that a signature may use: those that have the same name with and without a symbolizer.
    pub fn signed(&self) -> Vec<&str> {
        // A symbolizer lists inlined functions at one address, and the real function last.
        let real = self.frames.iter().enumerate().filter(|(index, frame)| {
            frame.address.is_none()
                || self
                    .frames
                    .get(index + 1)
                    .is_none_or(|next| next.address != frame.address)
        });
        let own: Vec<_> = real
            .map(|(_, frame)| frame)
            .filter(|frame| frame.is_own())
            .collect();
        let in_llvm = self
            .frames
            .iter()
            .any(|frame| frame.name.starts_with("llvm::"));
        let names = own
            .iter()
            .filter(|frame| !in_llvm || frame.is_exported())
            .map(|frame| frame.name.as_str());
        if self.is_overflow() {
            // Where the stack runs out is chance; the cycle is not.
            let cycle = names.counts().into_iter().filter(|(_, count)| *count > 8);
            return cycle.map(|(name, _)| name).sorted().take(SIGNED).collect();
        }
        names.dedup().take(SIGNED).collect()
    }
}

impl Frame {
    /// Neither the machinery that reports a crash, nor the C and C++ runtimes.
    fn is_own(&self) -> bool {
        let machinery = pattern!(concat!(
            r"^(?:llvm::sys::|llvm::report_|llvm::llvm_unreachable|llvm::CrashRecoveryContext|LLVMErrorHandler",
            r"|(?:\(anonymous namespace\)::)?CrashRecovery|(?:PrintStackTrace)?SignalHandler|operator (?:new|delete)",
            r"|__|_start$|main$|std::|(?:abort|raise|gsignal|pthread_kill|free|[cm]alloc|realloc|mem[a-z]+|str[a-z]+)$)"
        ));
        let runtime = pattern!(
            r"lib(?:c|m|pthread|stdc\+\+|gcc_s|[atl]san|ubsan)[.-]|libsupc\+\+|sysdeps/|^\./(?:malloc|nptl|signal|stdlib|assert|csu|string|libio)/"
        );
        !self.name.is_empty() && !machinery.is_match(&self.name) && !runtime.is_match(&self.place)
    }

    /// LLVM's libraries export its namespaces, except for the back ends; templates come and go with inlining.
    fn is_exported(&self) -> bool {
        let hidden = pattern!(
            r"^llvm::(?:AMDGPU|SI[A-Z]|GCN|R600|NVPTX|NVVM|SPIRV|X86|AArch64|ARM|RISCV|PPC)|anonymous|lambda|[<$]"
        );
        let public = self.name.starts_with("llvm::") || self.name.starts_with("clang::");
        public && !self.clone && !hidden.is_match(&self.name)
    }
}

fn native(line: &str) -> Option<Frame> {
    if let Some(parts) = pattern!(r"^#[0-9]+ +(0x[0-9a-f]+) *(?:in )?(.*)$").captures(line) {
        let rest = parts.get(2)?.as_str();
        let place = pattern!(
            r"(?:^| )(?:\(([^()]*\+0x[0-9a-f]+)\)(?: \(BuildId.*)?|([^ ]+:[0-9]+)|\(([/.].*)\))$"
        );
        let at = place.find(rest).map_or(rest.len(), |place| place.start());
        return Some(frame(Some(&parts[1]), &rest[..at], rest[at..].trim()));
    }
    let parts =
        pattern!(r"^[0-9]+ +([^ ]+) +(0x[0-9a-f]{8,})(?: (.*) \+ [0-9]+)?$").captures(line)?;
    Some(frame(
        Some(&parts[2]),
        parts.get(3).map_or("", |name| name.as_str()),
        &parts[1],
    ))
}

fn julia_frame(line: &str) -> Option<Frame> {
    if line.starts_with("unknown function (ip: ") {
        return Some(frame(None, "", ""));
    }
    let parts = pattern!(r"^(.+) at (.+?)(?::-?[0-9]+| \(unknown line\))( \[inlined\])?$")
        .captures(line)?;
    let name = if parts.get(3).is_some() {
        ""
    } else {
        &parts[1]
    };
    let mut frame = frame(None, name, &parts[2]);
    frame.name = signature::normalise(&frame.name);
    Some(frame)
}

fn frame(address: Option<&str>, symbol: &str, place: &str) -> Frame {
    let symbol = demangle(symbol.trim());
    Frame {
        address: address.map(str::to_owned),
        clone: symbol.contains("(.") || symbol.contains("[clone"),
        name: without_parameters(&symbol),
        place: place.to_owned(),
    }
}

fn demangle(symbol: &str) -> String {
    if !symbol.starts_with("_Z") && !symbol.starts_with("_R") {
        return symbol.to_owned();
    }
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    let cpp = cpp_demangle::Symbol::new(symbol)
        .ok()
        .and_then(|symbol| symbol.demangle().ok());
    cpp.unwrap_or_else(|| symbol.to_owned())
}

/// `llvm::Foo<int>::bar(int) const` becomes `llvm::Foo<>::bar`.
fn without_parameters(symbol: &str) -> String {
    const ANONYMOUS: &str = "(anonymous namespace)";
    let mut name = String::new();
    let mut depth = 0usize;
    for c in symbol.replace(ANONYMOUS, "\0").chars() {
        match c {
            '(' if depth == 0 => break,
            '<' => depth += 1,
            '>' if depth == 1 => {
                depth = 0;
                name.push_str("<>");
            }
            '>' if depth > 1 => depth -= 1,
            _ if depth == 0 => name.push(c),
            _ => {}
        }
    }
    name.trim().replace('\0', ANONYMOUS)
}
