//! Byte strings in JSON. `#[serde(with = "names")]` applies this to a field that holds some.

use bytes::Bytes;
use serde::de::Error as _;
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::FileFacts;

/// A byte string, which in JSON is a string if it is UTF-8 and `{"hex": "..."}` if not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name(pub Bytes);

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Ok(text) = str::from_utf8(&self.0) {
            return serializer.serialize_str(text);
        }
        let mut map = serializer.serialize_map(Some(1))?;
        map.serialize_entry("hex", &hex::encode(&self.0))?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = r#"a name must be a string or {"hex": "..."}"#)]
        enum Spelling {
            Text(String),
            Hex { hex: String },
        }
        match Spelling::deserialize(deserializer)? {
            Spelling::Text(text) => Ok(Self(text.into())),
            Spelling::Hex { hex } => hex::decode(hex).map(|raw| Self(raw.into())).map_err(D::Error::custom),
        }
    }
}

/// A type that holds byte strings, and its twin that holds them as [`Name`]s.
pub(crate) trait HoldsNames {
    type Twin: Serialize + for<'de> Deserialize<'de>;
    fn to_twin(&self) -> Self::Twin;
    fn from_twin(twin: Self::Twin) -> Self;
}

pub(crate) fn serialize<T: HoldsNames, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
    value.to_twin().serialize(serializer)
}

pub(crate) fn deserialize<'de, T: HoldsNames, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::Twin::deserialize(deserializer).map(T::from_twin)
}

impl HoldsNames for Bytes {
    type Twin = Name;

    fn to_twin(&self) -> Name {
        Name(self.clone())
    }

    fn from_twin(twin: Name) -> Self {
        twin.0
    }
}

impl<T: HoldsNames> HoldsNames for Option<T> {
    type Twin = Option<T::Twin>;

    fn to_twin(&self) -> Self::Twin {
        self.as_ref().map(T::to_twin)
    }

    fn from_twin(twin: Self::Twin) -> Self {
        twin.map(T::from_twin)
    }
}

impl<T: HoldsNames> HoldsNames for Vec<T> {
    type Twin = Vec<T::Twin>;

    fn to_twin(&self) -> Self::Twin {
        self.iter().map(T::to_twin).collect()
    }

    fn from_twin(twin: Self::Twin) -> Self {
        twin.into_iter().map(T::from_twin).collect()
    }
}

/// An entry of a listing.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<FileFacts>,
}

impl HoldsNames for (Bytes, Option<FileFacts>) {
    type Twin = Entry;

    fn to_twin(&self) -> Entry {
        Entry { name: self.0.to_twin(), file: self.1.clone() }
    }

    fn from_twin(twin: Entry) -> Self {
        (twin.name.0, twin.file)
    }
}
