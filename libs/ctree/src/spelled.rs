//! One spelling for each value of an enumeration.

macro_rules! spelled {
    ($type:ident { $($variant:ident = $text:literal),* $(,)? }) => {
        impl $type {
            pub const ALL: &[$type] = &[$($type::$variant),*];

            /// The spelling in the document and in messages.
            pub fn spelling(self) -> &'static str {
                match self { $($type::$variant => $text),* }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.pad(self.spelling())
            }
        }

        impl std::str::FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().copied().find(|value| value.spelling() == text);
                found.ok_or_else(|| format!("expected one of: {}", [$($text),*].join(" ")))
            }
        }
    };
}

pub(crate) use spelled;
