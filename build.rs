//! Link options for the shared library, and whether it has RDMA.

fn main() {
    // A JVM unloads a library with its class loader, even while the library's threads still run.
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
        if std::env::var_os("CARGO_FEATURE_RDMA").is_some() {
            println!("cargo::rustc-cfg=rdma");
        }
    }
    println!("cargo::rustc-check-cfg=cfg(rdma)");
    println!("cargo::rerun-if-changed=build.rs");
}
