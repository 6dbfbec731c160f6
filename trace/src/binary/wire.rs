//! How plain values and containers are stored, and a notation for structures and enums.

use arrayvec::ArrayVec;
use bytes::Bytes;

use super::MAX_ITEMS;
use super::columns::{Malformed, Sink, Source};

/// A value with a binary form.
pub(super) trait Wire: Sized {
    fn put(&self, sink: &mut Sink);
    fn get(source: &mut Source) -> Result<Self, Malformed>;
}

/// Stores a structure as its fields, in this order. A field left out does not compile. Those after
/// `; since N:` came with that version of the format, and have their default in an older one.
macro_rules! structures {
    ($($name:ident { $($field:tt),* $(; since $version:literal: $($later:ident),*)* })*) => {$(
        impl Wire for $name {
            #[inline]
            fn put(&self, sink: &mut Sink) {
                $(self.$field.put(sink);)*
                $($(self.$later.put(sink);)*)*
            }

            #[inline]
            fn get(source: &mut Source) -> Result<Self, Malformed> {
                Ok(Self {
                    $($field: Wire::get(source)?,)*
                    $($($later: if source.version >= $version { Wire::get(source)? } else { Default::default() },)*)*
                })
            }
        }
    )*};
}

/// Stores an enum as its variant's number, then that variant's fields.
macro_rules! enums {
    ($($name:ident { $($tag:literal $variant:ident $(($inner:ident))? $({ $($field:ident),* })?),* })*) => {$(
        impl Wire for $name {
            #[inline]
            fn put(&self, sink: &mut Sink) {
                match self {$(
                    Self::$variant $(($inner))? $({ $($field),* })? => {
                        sink.number($tag);
                        $($inner.put(sink);)?
                        $($($field.put(sink);)*)?
                    }
                )*}
            }

            #[inline]
            fn get(source: &mut Source) -> Result<Self, Malformed> {
                match source.number()? {
                    $($tag => {
                        $(let $inner = Wire::get(source)?;)?
                        Ok(Self::$variant $(($inner))? $({ $($field: Wire::get(source)?),* })?)
                    })*
                    _ => Err(Malformed),
                }
            }
        }
    )*};
}

pub(super) use {enums, structures};

macro_rules! integers {
    ($($name:ty: $method:ident),*) => {$(
        impl Wire for $name {
            #[inline]
            fn put(&self, sink: &mut Sink) {
                sink.$method((*self).into());
            }

            #[inline]
            fn get(source: &mut Source) -> Result<Self, Malformed> {
                source.$method()?.try_into().map_err(|_| Malformed)
            }
        }
    )*};
}

integers!(u8: number, u16: number, u32: number, u64: number, i32: signed, i64: signed);

impl Wire for bool {
    #[inline]
    fn put(&self, sink: &mut Sink) {
        sink.number((*self).into());
    }

    #[inline]
    fn get(source: &mut Source) -> Result<Self, Malformed> {
        Ok(source.number()? != 0)
    }
}

impl Wire for Bytes {
    #[inline]
    fn put(&self, sink: &mut Sink) {
        sink.text(self);
    }

    #[inline]
    fn get(source: &mut Source) -> Result<Self, Malformed> {
        source.text()
    }
}

impl Wire for String {
    fn put(&self, sink: &mut Sink) {
        sink.text(self.as_bytes());
    }

    fn get(source: &mut Source) -> Result<Self, Malformed> {
        Self::from_utf8(source.text()?.to_vec()).map_err(|_| Malformed)
    }
}

impl<T: Wire> Wire for Option<T> {
    #[inline]
    fn put(&self, sink: &mut Sink) {
        self.is_some().put(sink);
        if let Some(value) = self {
            value.put(sink);
        }
    }

    #[inline]
    fn get(source: &mut Source) -> Result<Self, Malformed> {
        bool::get(source)?.then(|| T::get(source)).transpose()
    }
}

impl<T: Wire> Wire for Box<T> {
    fn put(&self, sink: &mut Sink) {
        T::put(self, sink);
    }

    fn get(source: &mut Source) -> Result<Self, Malformed> {
        T::get(source).map(Self::new)
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, sink: &mut Sink) {
        self.0.put(sink);
        self.1.put(sink);
    }

    fn get(source: &mut Source) -> Result<Self, Malformed> {
        Ok((A::get(source)?, B::get(source)?))
    }
}

impl Wire for [u32; 4] {
    fn put(&self, sink: &mut Sink) {
        self.iter().for_each(|id| id.put(sink));
    }

    fn get(source: &mut Source) -> Result<Self, Malformed> {
        Ok([u32::get(source)?, u32::get(source)?, u32::get(source)?, u32::get(source)?])
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, sink: &mut Sink) {
        put_slice(self, sink);
    }

    fn get(source: &mut Source) -> Result<Self, Malformed> {
        let (length, mut items) = (source.number()?, Self::new());
        source.items = source.items.saturating_add(length);
        if source.items > MAX_ITEMS || length > source.remaining() as u64 {
            return Err(Malformed);
        }
        items.try_reserve_exact(length as usize).map_err(|_| Malformed)?;
        for _ in 0..length {
            items.push(T::get(source)?);
        }
        Ok(items)
    }
}

impl<T: Wire> Wire for Box<[T]> {
    fn put(&self, sink: &mut Sink) {
        put_slice(self, sink);
    }

    #[inline]
    fn get(source: &mut Source) -> Result<Self, Malformed> {
        // Each call has two such lists, which are nearly always empty.
        if source.remaining() > 0 && source.peek() == 0 {
            return source.number().map(|_| Self::default());
        }
        Vec::get(source).map(Vec::into_boxed_slice)
    }
}

impl<T: Wire, const N: usize> Wire for ArrayVec<T, N> {
    #[inline]
    fn put(&self, sink: &mut Sink) {
        put_slice(self, sink);
    }

    #[inline]
    fn get(source: &mut Source) -> Result<Self, Malformed> {
        let mut items = Self::new();
        for _ in 0..source.number()? {
            items.try_push(T::get(source)?).map_err(|_| Malformed)?;
        }
        Ok(items)
    }
}

#[inline]
fn put_slice<T: Wire>(items: &[T], sink: &mut Sink) {
    sink.number(items.len() as u64);
    sink.items += items.len() as u64;
    items.iter().for_each(|item| item.put(sink));
}
