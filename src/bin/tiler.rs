fn main() -> std::process::ExitCode {
    tiler::main()
}
