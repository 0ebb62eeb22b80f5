fn main() -> std::process::ExitCode {
    loopripper::main()
}
