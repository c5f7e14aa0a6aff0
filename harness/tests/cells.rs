fn main() -> std::process::ExitCode {
    crossprobe::test("matrices/catalogue.yaml")
}
