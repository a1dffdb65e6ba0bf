//! The choice of cryptography, for NATS and for pushes.

/// Call it before any use of TLS.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is small and needs only a C compiler"
)]
pub fn choose_provider() {
    // It fails only if that has been done.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
