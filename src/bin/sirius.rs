fn main() -> std::process::ExitCode {
    sirius::main()
}
