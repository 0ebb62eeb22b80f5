fn main() -> std::process::ExitCode {
    atlas::main()
}
