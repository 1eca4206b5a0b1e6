//! The element types of the trace format.

use std::fmt;

use serde::{Serialize, Serializer};

macro_rules! dtypes {
    ($($variant:ident $name:literal $short:literal $bytes:literal,)*) => {
        /// A tensor's element type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Dtype {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Dtype {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that definitions use, such as `float32`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The name that results use for a precision, such as `fp32`.
            pub fn short_name(self) -> &'static str {
                match self { $(Self::$variant => $short,)* }
            }

            /// Bytes per element, rounded up.
            pub fn bytes(self) -> usize {
                match self { $(Self::$variant => $bytes,)* }
            }
        }
    };
}

dtypes! {
    F64 "float64" "fp64" 8,
    F32 "float32" "fp32" 4,
    F16 "float16" "fp16" 2,
    Bf16 "bfloat16" "bf16" 2,
    F8E4m3 "float8_e4m3fn" "fp8_e4m3" 1,
    F8E5m2 "float8_e5m2" "fp8_e5m2" 1,
    F4E2m1 "float4_e2m1" "fp4_e2m1" 1,
    I64 "int64" "int64" 8,
    I32 "int32" "int32" 4,
    I16 "int16" "int16" 2,
    I8 "int8" "int8" 1,
    U64 "uint64" "uint64" 8,
    U32 "uint32" "uint32" 4,
    U16 "uint16" "uint16" 2,
    U8 "uint8" "uint8" 1,
    Bool "bool" "bool" 1,
}

impl Dtype {
    /// Whether the type is floating-point.
    pub fn is_float(self) -> bool {
        matches!(
            self,
            Self::F64 | Self::F32 | Self::F16 | Self::Bf16 | Self::F8E4m3 | Self::F8E5m2 | Self::F4E2m1
        )
    }

    pub(crate) fn read(node: &crate::json::Node) -> Option<Self> {
        let word = node.string()?;
        if let Some(&dtype) = Self::ALL.iter().find(|dtype| dtype.name() == word) {
            return Some(dtype);
        }
        // People write `fp32` and `f32`, which are too far from `float32` to count as misspellings.
        let abbreviated = Self::ALL.iter().find(|dtype| {
            word.eq_ignore_ascii_case(dtype.short_name()) || word.eq_ignore_ascii_case(&format!("{dtype:?}"))
        });
        let word = abbreviated.map_or(&*word, |dtype| dtype.name());
        node.reject(crate::error::choose_from(word, Self::ALL.iter().map(|dtype| dtype.name())))
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Dtype {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
