fn main() -> std::process::ExitCode {
    agw::guard::cli::main()
}
