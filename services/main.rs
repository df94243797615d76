fn main() -> std::process::ExitCode {
    draftgate::run()
}
