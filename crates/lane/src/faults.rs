//! Declaring what can be wrong with a detector's raw data.

/// Declares the enum `Fault`, whose number is the `code` of an errors table, and `REASONS`, its text by
/// that number. Files store the numbers, so add new faults at the end.
#[macro_export]
macro_rules! faults {
    ($($name:ident: $reason:literal,)+) => {
        /// Why data was left out.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Fault {
            /// Nothing is wrong.
            None,
            $(#[doc = $reason] $name,)+
        }

        /// Each fault in words.
        pub const REASONS: &[&str] = &["", $($reason),+];
    };
}
