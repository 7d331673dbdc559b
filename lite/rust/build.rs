//! Links the runtime statically, from the unpacked archive that TIERCEL_PREFIX names.

fn main() {
    println!("cargo::rerun-if-env-changed=TIERCEL_PREFIX");
    match std::env::var("TIERCEL_PREFIX") {
        Ok(prefix) => {
            println!("cargo::rerun-if-changed={prefix}/lib/libtiercel_lite.a");
            println!("cargo::rustc-link-search=native={prefix}/lib");
            if cfg!(feature = "text") {
                // The text library needs the shared runtime, and a program must have only one.
                println!("cargo::rustc-link-lib=dylib=tiercel_text");
                println!("cargo::rustc-link-lib=dylib=tiercel_lite");
            } else {
                println!("cargo::rustc-link-lib=static=tiercel_lite");
            }
        }
        Err(_) => println!(
            "cargo::error=set TIERCEL_PREFIX to the absolute path of the folder that holds \
             lib/libtiercel_lite.a"
        ),
    }
}
