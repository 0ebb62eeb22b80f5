fn main() -> std::process::ExitCode {
    termware::main()
}
