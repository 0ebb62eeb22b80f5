fn main() -> std::process::ExitCode {
    ids::main()
}
