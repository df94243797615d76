// With the system's allocator, a fifth of our CPU time under load goes to malloc and free.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    draftgate::run()
}
