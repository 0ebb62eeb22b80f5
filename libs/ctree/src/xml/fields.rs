//! How facts are kept in elements. Each type is listed once, with the document's name for each field, and that
//! serves both ways.

use super::element::Element;
use super::input::{Input, Read};
use super::read_nodes::Reader;
use super::write_nodes;
use crate::facts::{Cause, Class, CopyOut, DependenceKind, EffectKind, Extremum, Role, Subject, Verdict};
use crate::recursion::{Combine, Size};
use crate::staging::{CaptureKind, Stage};
use crate::{BinaryOp, Expr, Hindrance, LoopId, Place, SymbolId, Unit};

/// What can be kept under a name in an element, as an attribute or as a child.
pub(super) trait Field: Sized {
    fn store(&self, on: Element, name: &str, unit: &Unit) -> Element;
    fn load(from: Input, name: &str, reader: &mut Reader) -> Read<Self>;
}

/// What is an element of its own.
pub(super) trait Item: Sized {
    fn write(&self, unit: &Unit) -> Element;
    fn read(input: Input, reader: &mut Reader) -> Read<Self>;
}

macro_rules! attributes {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn store(&self, on: Element, name: &str, _: &Unit) -> Element {
                on.with(name, self)
            }

            fn load(from: Input, name: &str, _: &mut Reader) -> Read<Self> {
                from.get(name)
            }
        }
    )*};
}

attributes!(
    String,
    u32,
    u64,
    i128,
    BinaryOp,
    Class,
    CopyOut,
    DependenceKind,
    EffectKind,
    Extremum,
    Hindrance
);
attributes!(CaptureKind, Stage, Verdict, Combine);

/// Attributes that take more than `Display` and `FromStr`.
macro_rules! attribute {
    ($type:ty, |$on:ident, $name:ident, $value:ident| $store:expr, |$from:ident, $reader:pat_param| $load:expr) => {
        impl Field for $type {
            fn store(&self, $on: Element, $name: &str, _: &Unit) -> Element {
                let $value = self;
                $store
            }

            fn load($from: Input, $name: &str, $reader: &mut Reader) -> Read<Self> {
                $load
            }
        }
    };
}

attribute!(bool, |on, name, value| on.flag(name, *value), |from, _| from.flag(name));
attribute!(Place, |on, name, value| on.place(name, value), |from, _| from.place(name));
attribute!(Vec<u32>, |on, name, values| on.list(name, values), |from, _| from.list(name));
attribute!(Vec<String>, |on, name, values| on.list(name, values), |from, _| from.list(name));
attribute!(SymbolId, |on, name, id| on.with(name, id.0), |from, reader| symbol(
    from,
    name,
    from.get(name)?,
    reader
));
attribute!(Vec<SymbolId>, |on, name, ids| on.list(name, ids.iter().map(|id| id.0)), |from, reader| {
    from.list(name)?.into_iter().map(|index| symbol(from, name, index, reader)).collect()
});
attribute!(LoopId, |on, name, id| on.with(name, id.0), |from, _| Ok(LoopId(from.get(name)?)));
attribute!(Vec<LoopId>, |on, name, ids| on.list(name, ids.iter().map(|id| id.0)), |from, _| {
    Ok(from.list(name)?.into_iter().map(LoopId).collect())
});

fn symbol(from: Input, name: &str, index: u32, reader: &Reader) -> Read<SymbolId> {
    reader
        .unit
        .symbols
        .get(SymbolId(index))
        .map(|_| SymbolId(index))
        .ok_or_else(|| from.bad(name, "there is no such symbol"))
}

impl<T: Field> Field for Option<T> {
    fn store(&self, on: Element, name: &str, unit: &Unit) -> Element {
        self.iter().fold(on, |on, value| value.store(on, name, unit))
    }

    fn load(from: Input, name: &str, reader: &mut Reader) -> Read<Self> {
        (from.has(name) || from.child(name)?.is_some()).then(|| T::load(from, name, reader)).transpose()
    }
}

impl Item for Expr {
    fn write(&self, unit: &Unit) -> Element {
        write_nodes::expr(unit, self)
    }

    fn read(input: Input, reader: &mut Reader) -> Read<Self> {
        reader.expr(input)
    }
}

impl<T: Item> Field for Vec<T> {
    fn store(&self, on: Element, name: &str, unit: &Unit) -> Element {
        on.children(
            (!self.is_empty()).then(|| Element::new(name).children(self.iter().map(|item| item.write(unit)))),
        )
    }

    fn load(from: Input, name: &str, reader: &mut Reader) -> Read<Self> {
        let items = from.child(name)?.map(Input::children).transpose()?.unwrap_or_default();
        items.into_iter().map(|item| T::read(item, reader)).collect()
    }
}

/// Items that stand alone in a child which says what they are for.
macro_rules! wrapped {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn store(&self, on: Element, name: &str, unit: &Unit) -> Element {
                on.child(Element::new(name).child(self.write(unit)))
            }

            fn load(from: Input, name: &str, reader: &mut Reader) -> Read<Self> {
                let [only] = from.required(name)?.exactly()?;
                Self::read(only, reader)
            }
        }
    )*};
}

wrapped!(Expr, Cause, Subject, Role, Size);

/// An element has the name of its type or variant, unless `as` gives another.
macro_rules! element_name {
    ($own:ident) => {
        stringify!($own)
    };
    ($own:ident $given:literal) => {
        $given
    };
}

/// A field after the `;` is not kept in the element.
macro_rules! structs {
    ($($type:ident $(as $element:literal)? { $($field:ident: $name:literal),* $(; $elsewhere:ident)? })*) => {$(
        impl $type {
            const ELEMENT: &str = element_name!($type $($element)?);

            fn fill(&self, element: Element, unit: &Unit) -> Element {
                $(let element = self.$field.store(element, $name, unit);)*
                element
            }

            fn from_element(input: Input, reader: &mut Reader) -> Read<Self> {
                Ok($type { $($field: Field::load(input, $name, reader)?,)* $($elsewhere: Default::default())? })
            }
        }

        impl Item for $type {
            fn write(&self, unit: &Unit) -> Element {
                self.fill(Element::new(Self::ELEMENT), unit)
            }

            fn read(input: Input, reader: &mut Reader) -> Read<Self> {
                if input.name() == Self::ELEMENT { Self::from_element(input, reader) } else { Err(input.unexpected()) }
            }
        }

        impl Field for $type {
            fn store(&self, on: Element, name: &str, unit: &Unit) -> Element {
                on.child(self.fill(Element::new(name), unit))
            }

            fn load(from: Input, name: &str, reader: &mut Reader) -> Read<Self> {
                Self::from_element(from.required(name)?, reader)
            }
        }
    )*};
}

macro_rules! enums {
    ($($type:ident { $($variant:ident $(as $element:literal)? { $($field:ident: $name:literal),* })* })*) => {$(
        impl Item for $type {
            fn write(&self, unit: &Unit) -> Element {
                match self {$(
                    $type::$variant { $($field),* } => {
                        let fields: &[&dyn Fn(Element) -> Element] = &[$(&|on| $field.store(on, $name, unit)),*];
                        fields.iter().fold(Element::new(element_name!($variant $($element)?)), |on, store| store(on))
                    }
                )*}
            }

            fn read(input: Input, reader: &mut Reader) -> Read<Self> {
                match input.name() {
                    $(element_name!($variant $($element)?) => Ok($type::$variant { $($field: Field::load(input, $name, reader)?),* }),)*
                    _ => Err(input.unexpected()),
                }
            }
        }
    )*};
}

pub(super) use {element_name, enums, structs};
