fn main() -> std::process::ExitCode {
    bfca::main()
}
