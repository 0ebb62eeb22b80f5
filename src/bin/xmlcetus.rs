fn main() -> std::process::ExitCode {
    xmlcetus::main()
}
