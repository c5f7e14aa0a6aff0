fn main() -> std::process::ExitCode {
    crossprobe::main()
}
