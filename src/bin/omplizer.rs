fn main() -> std::process::ExitCode {
    omplizer::main()
}
