//! A list of calls under construction.

use workload::Descriptions;
use workload::program::{Call, Value};

#[derive(Default)]
pub(super) struct Script(pub Vec<Call>);

impl Script {
    /// Adds a built-in call.
    pub fn add(&mut self, name: &str, arguments: impl Into<Vec<Value>>) -> &mut Call {
        let signature =
            Descriptions::builtin().call(name).unwrap_or_else(|| unreachable!("{name} is described"));
        self.0.push_mut(Call::new(signature, arguments.into()))
    }
}

pub(super) fn text(bytes: impl AsRef<[u8]>) -> Value {
    Value::string(bytes).behind_pointer()
}

pub(super) fn number(value: impl Into<u64>) -> Value {
    Value::Integer(value.into())
}
