//! Compiles only if rustc can load the procedural macro that the linker made.

#[derive(Debug, thiserror::Error)]
#[error("{0} is out of range")]
pub struct OutOfRange(pub u32);

#[test]
fn the_macro_wrote_display() {
    assert_eq!(OutOfRange(7).to_string(), "7 is out of range");
}

#[test]
fn a_panic_unwinds_in_a_thread() {
    assert!(std::thread::spawn(|| panic!("{}", OutOfRange(1))).join().is_err());
}
