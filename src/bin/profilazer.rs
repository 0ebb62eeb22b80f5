fn main() -> std::process::ExitCode {
    profilazer::main()
}
