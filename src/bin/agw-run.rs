fn main() -> std::process::ExitCode {
    agw::worker::cli::main()
}
