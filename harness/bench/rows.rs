//! The work of each row.

use crate::{Bench, peers};

type Row = (&'static str, &'static str, fn(&Bench));

pub const ALL: [Row; 7] = [
    ("nothing", "1,000 cells that do nothing", nothing),
    ("kernels", "300 small kernels", kernels),
    (
        "close",
        "the same kernels through llc, by the sum of 16 rounds",
        close,
    ),
    ("crashes", "300 cells that hit one crash", crashes),
    ("one", "one cell, with its toolchain in the store", one),
    ("scale", "10,000 and 100,000 cells, once each", scale),
    ("classify", "a log of 1 GB, once", classify),
];

const RUN: &str = "exec crossprobe run m.yaml -j $JOBS --out $OUT";
const LLVM: &str = "llvm@19.1.7";
const CRASHING_LLVM: &str = "llvm@18.1.8";

fn llc(bench: &Bench, spec: &str) -> String {
    format!(
        "{}/bin/llc",
        bench
            .ask(&format!("crossprobe toolchains path {spec}"))
            .expect("LLVM installs")
    )
}

fn kernel(number: usize) -> String {
    format!(
        "define amdgpu_kernel void @k{number}(ptr addrspace(1) %out, i32 %n) {{\n  %m = mul i32 %n, {number}\n  \
         store i32 %m, ptr addrspace(1) %out\n  ret void\n}}\n"
    )
}

fn crash(number: usize) -> String {
    format!(
        "define <2 x i8> @k{number}(<2 x i8> %x) {{\n  %y = add <2 x i8> %x, <i8 1, i8 2>\n  ret <2 x i8> %y\n}}\n"
    )
}

fn nothing(bench: &Bench) {
    (0..1000)
        .for_each(|number| bench.write(&format!("work/{number}.sh"), &format!("# {number}\n")));
    bench.write(
        "m.yaml",
        "probes: { file: work/*, run: '/bin/true {file}' }\n",
    );
    let command = "/bin/true {}";
    bench.race(&[
        ("xargs", peers::xargs(command)),
        ("crossprobe", Some(RUN.to_owned())),
        ("lit", peers::lit(bench, command)),
        ("nextest", peers::nextest(bench, command)),
    ]);
}

/// Writes the kernels and their matrix, and returns the command that the peers run on each.
fn write_kernels(bench: &Bench) -> String {
    (0..300).for_each(|number| bench.write(&format!("work/{number}.ll"), &kernel(number)));
    bench.write(
        "m.yaml",
        &format!("toolchains: {LLVM}\ntargets: gfx90a\ntools: [llc, libllvm]\nprobes: work/*\n"),
    );
    format!(
        "{} -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -filetype=obj {{}} -o /dev/null",
        llc(bench, LLVM)
    )
}

/// One round varies by more than crossprobe costs here, so the best of a few cannot tell 1.02 from 1.06.
fn close(bench: &Bench) {
    let scripts = [
        peers::xargs(&write_kernels(bench)).unwrap_or_default(),
        format!("{RUN} --tool llc"),
    ];
    let mut totals = [0.0; 2];
    for round in 0..16 {
        for turn in [round % 2, 1 - round % 2] {
            totals[turn] += bench.measure(&scripts[turn]).0;
        }
    }
    for (name, total) in ["xargs llc", "crossprobe llc"].iter().zip(totals) {
        println!(
            "  {name:28} {:8.3} s  {:6.3} x",
            total / 16.0,
            total / totals[0]
        );
    }
}

fn kernels(bench: &Bench) {
    let command = write_kernels(bench);
    let seconds = bench.race(&[
        ("xargs llc", peers::xargs(&command)),
        ("crossprobe llc", Some(format!("{RUN} --tool llc"))),
        (
            "crossprobe llc --reuse",
            Some(format!("{RUN} --tool llc --reuse")),
        ),
        ("crossprobe libllvm", Some(format!("{RUN} --tool libllvm"))),
        ("lit llc", peers::lit(bench, &command)),
        ("nextest llc", peers::nextest(bench, &command)),
    ]);
    println!(
        "  --reuse takes {:.1}% of the first run",
        100.0 * seconds[2] / seconds[1]
    );
}

fn crashes(bench: &Bench) {
    (0..300).for_each(|number| bench.write(&format!("work/{number}.ll"), &crash(number)));
    bench.write(
        "m.yaml",
        &format!("toolchains: {CRASHING_LLVM}\ntargets: sm_70\nprobes: {{ file: work/*, expect: crash }}\n"),
    );
    // xargs gives up at a command that dies of a signal, so a shell stands between them.
    let command = format!(
        "sh -c '! {} -mtriple=nvptx64-nvidia-cuda -mcpu=sm_70 {{}} -o /dev/null'",
        llc(bench, CRASHING_LLVM)
    );
    let slow = bench.measure(&peers::xargs(&command).unwrap_or_default()).0;
    let fast = bench.measure(RUN).0;
    println!(
        "  {:28} {slow:8.3} s   1.000 x (once)\n  {:28} {fast:8.3} s  {:6.3} x (once)",
        "xargs llc",
        "crossprobe llc",
        fast / slow
    );
}

fn one(bench: &Bench) {
    bench.write("k.ll", &kernel(3));
    let seconds = bench.race(&[
        (
            "llc",
            Some(format!(
                "exec {} -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -filetype=obj k.ll -o k.o",
                llc(bench, LLVM)
            )),
        ),
        (
            "crossprobe",
            Some(format!(
                "exec crossprobe try k.ll --on {LLVM} --target gfx90a --offline --out $OUT"
            )),
        ),
    ]);
    println!(
        "  crossprobe adds {:.0} ms",
        1000.0 * (seconds[1] - seconds[0])
    );
}

fn scale(bench: &Bench) {
    let mut per_cell = Vec::new();
    for cells in [10_000, 100_000] {
        (0..cells / 10).for_each(|number| {
            bench.write(&format!("{cells}/{number}.sh"), &format!("# {number}\n"))
        });
        let variants: String = (0..10).map(|number| format!("  v{number}:\n")).collect();
        bench.write(
            "m.yaml",
            &format!("probes: {{ file: '{cells}/*', run: /bin/true }}\nvariants:\n{variants}"),
        );
        let (seconds, megabytes) = bench.measure(&format!(
            "exec crossprobe run m.yaml -j $JOBS --out run-{cells}"
        ));
        println!("  run, {cells:6} cells {seconds:18.3} s  {megabytes:4.0} MB");
        per_cell.push(seconds / cells as f64);
    }
    println!(
        "  a cell of 100,000 takes {:.2} x as long as a cell of 10,000",
        per_cell[1] / per_cell[0]
    );
    for command in [
        "show run-100000",
        "show run-100000 --json",
        "diff run-100000 run-100000",
    ] {
        let (seconds, megabytes) = bench.measure(&format!("exec crossprobe {command}"));
        println!("  {command:28} {seconds:8.3} s  {megabytes:4.0} MB");
    }
}

fn classify(bench: &Bench) {
    bench.write("k.ll", &crash(0));
    let failure = bench.ask(&format!(
        "! {} -mtriple=nvptx64 -mcpu=sm_70 k.ll -o /dev/null 2>&1",
        llc(bench, CRASHING_LLVM)
    ));
    let calm = (0..10_000).map(|number| {
        format!(
            "[{number}/10000] Building CXX object lib/Target/CMakeFiles/Part.dir/File{number}.cpp.o"
        )
    });
    let lines = calm.chain(
        failure
            .expect("llc crashes")
            .lines()
            .map(str::to_owned)
            .collect::<Vec<_>>(),
    );
    let block: String = lines
        .map(|line| format!("2026-01-02T03:04:05.1234567Z {line}\n"))
        .collect();
    bench.write("block", &block);
    bench
        .ask(&format!(
            "for i in $(seq {}); do cat block; done > log",
            1_000_000_000 / block.len() + 1
        ))
        .expect("room for the log");
    let (seconds, megabytes) = bench.measure("exec crossprobe classify log");
    println!(
        "  {:28} {seconds:8.3} s  {megabytes:4.0} MB",
        "crossprobe classify"
    );
}
