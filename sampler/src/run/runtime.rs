//! The runtime for all that is asynchronous.

/// Further blocking tasks wait.
const MAX_BLOCKING_THREADS: usize = 16;

/// Runs `work` on a runtime of one thread, and does not wait for what it leaves behind.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(MAX_BLOCKING_THREADS)
        .build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}
