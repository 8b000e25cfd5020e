//! Declaring a table's columns once.

use crate::{In, Out};
use core::marker::PhantomData;

/// A type that a column can hold.
pub trait Element: bytemuck::Pod + Send + Sync {
    /// The type, as a value.
    const TYPE: ElementType;
}

macro_rules! elements {
    ($($variant:ident $type:ty),*) => {
        /// The type of a column.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ElementType {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant,)*
            /// A run of bytes of any length.
            Binary,
            /// UTF-8 text.
            Text,
            /// A list of `u32`.
            List,
        }

        impl ElementType {
            /// Bytes per value, or per item of a value.
            pub fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>(),)* Self::Binary | Self::Text => 1, Self::List => 4 }
            }

            /// The type's name in the table reference.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($type),)* Self::Binary => "binary", Self::Text => "text", Self::List => "list of u32" }
            }
        }

        $(impl Element for $type { const TYPE: ElementType = ElementType::$variant; })*
    };
}
elements!(U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, F32 f32, F64 f64);

/// What a declaration says of one column.
#[derive(Clone, Copy, Debug)]
pub struct ColumnInfo {
    /// The name in files and on the command line.
    pub name: &'static str,
    /// The type of its values.
    pub element: ElementType,
    /// The unit, or nothing.
    pub unit: &'static str,
    /// The doc comment.
    pub doc: &'static str,
}

/// How a view reaches its columns: [`Reading`] or [`Writing`].
pub trait Access {
    /// One column of the view.
    type Column<T: Element>: Copy;
}

/// Each column is an [`In`].
pub struct Reading<'a>(PhantomData<&'a ()>);
/// Each column is an [`Out`].
pub struct Writing<'a>(PhantomData<&'a ()>);

impl<'a> Access for Reading<'a> {
    type Column<T: Element> = In<'a, T>;
}

impl<'a> Access for Writing<'a> {
    type Column<T: Element> = Out<'a, T>;
}

/// Storage that hands out its columns in the order of their declaration.
pub trait ColumnSource<A: Access> {
    /// The next column.
    fn next<T: Element>(&mut self) -> A::Column<T>;
}

/// One row of a table. [`columns!`](crate::columns) implements it.
pub trait Row: Copy + Send + Sync + 'static {
    /// The columns, in order.
    const COLUMNS: &'static [ColumnInfo];
    /// A view with one field per column.
    type Columns<A: Access>: Copy;
    /// Makes the view.
    fn columns<A: Access>(source: impl ColumnSource<A>) -> Self::Columns<A>;
    /// Row `index`.
    fn read(columns: &Self::Columns<Reading<'_>>, index: usize) -> Self;
    /// Sets row `index`.
    fn write(self, columns: &Self::Columns<Writing<'_>>, index: usize);
}

/// Declares a [`Row`] and its view. Storage on the host and the device, the Arrow schema and the
/// table reference all come from this.
///
/// ```
/// cessy_lane::columns! {
///     /// A calorimeter hit.
///     pub struct Deposit in DepositColumns {
///         /// The cell.
///         det_id: u32,
///         /// Calibrated energy.
///         energy: f32 = "GeV",
///     }
/// }
/// assert_eq!(<Deposit as cessy_lane::Row>::COLUMNS[1].unit, "GeV");
/// ```
#[macro_export]
macro_rules! columns {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $row:ident in $view:ident {
            $($(#[doc = $doc:literal])+ $name:ident: $type:ty $(= $unit:literal)?,)+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        $visibility struct $row {
            $($(#[doc = $doc])+ $(#[doc = concat!("In ", $unit, ".")])? pub $name: $type,)+
        }

        #[doc = concat!("The columns of a table of [`", stringify!($row), "`].")]
        #[repr(C)]
        $visibility struct $view<A: $crate::Access> {
            $($(#[doc = $doc])+ pub $name: A::Column<$type>,)+
        }

        impl<A: $crate::Access> Copy for $view<A> {}

        impl<A: $crate::Access> Clone for $view<A> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl $crate::Row for $row {
            const COLUMNS: &'static [$crate::ColumnInfo] = &[$($crate::ColumnInfo {
                name: stringify!($name),
                element: <$type as $crate::Element>::TYPE,
                unit: concat!($($unit)?),
                doc: concat!($($doc),+).trim_ascii(),
            }),+];

            type Columns<A: $crate::Access> = $view<A>;

            #[inline(always)]
            fn columns<A: $crate::Access>(mut source: impl $crate::ColumnSource<A>) -> $view<A> {
                $view { $($name: source.next::<$type>()),+ }
            }

            #[inline(always)]
            fn read(columns: &$view<$crate::Reading<'_>>, index: usize) -> Self {
                Self { $($name: columns.$name[index]),+ }
            }

            #[inline(always)]
            fn write(self, columns: &$view<$crate::Writing<'_>>, index: usize) {
                $(columns.$name[index].set(self.$name);)+
            }
        }
    };
}
