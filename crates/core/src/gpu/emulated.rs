//! Launches on the block emulator.

use super::Ptx;
use cessy_lane::{Kernel, emulator};

/// Also checks what the driver cannot: that the PTX has the kernel, with arguments of this size.
pub(super) fn launch<K: Kernel>(ptx: Ptx, blocks: u32, kernel: &K) {
    let parameter = format!(" {}_param_0[{}]", K::NAME, size_of::<K>());
    assert!(
        ptx.text.contains(&parameter),
        "the PTX of `{}` has no{parameter}; run `cargo xtask ptx`",
        ptx.name
    );
    emulator::launch(blocks, kernel);
}
