fn main() {
    for folder in ["loops", "nests", "offload", "roundtrip", "schemes", "soundness", "speculation"] {
        println!("cargo::rerun-if-changed=../{folder}");
    }
}
