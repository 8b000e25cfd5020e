//! Loops that must not stay loops.

/// `unroll!(K < 10 => body)` repeats `body` with the constant `K` set to 0, 1 and so on, for 2, 4 or 10
/// turns.
///
/// Arrays only stay in registers if every index is a constant. The compiler unrolls a small loop
/// with constant bounds by itself, but not a large one or a triangular nest.
#[macro_export]
macro_rules! unroll {
    ($index:ident < 2 => $body:expr) => {
        $crate::unroll!(@ $index $body; 0 1)
    };
    ($index:ident < 4 => $body:expr) => {
        $crate::unroll!(@ $index $body; 0 1 2 3)
    };
    ($index:ident < 10 => $body:expr) => {
        $crate::unroll!(@ $index $body; 0 1 2 3 4 5 6 7 8 9)
    };
    (@ $index:ident $body:expr; $($value:literal)*) => {{
        $(#[allow(clippy::absurd_extreme_comparisons, clippy::reversed_empty_ranges, reason = "bounds are constants")]
        {
            const $index: usize = $value;
            $body;
        })*
    }};
}
