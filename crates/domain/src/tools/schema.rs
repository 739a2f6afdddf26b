//! Schemas of argument types, in the plain subset that every model's API accepts.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

/// The fields of one argument type.
#[derive(Default)]
pub(super) struct Fields {
    pub(super) properties: Map<String, Value>,
    pub(super) required: Vec<Value>,
}

pub(super) fn of<T: JsonSchema>() -> Fields {
    let settings = SchemaSettings::default().with(|it| it.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>();
    let member = |name| schema.get(name).cloned().unwrap_or_default();
    let mut fields = Fields {
        properties: serde_json::from_value(member("properties")).unwrap_or_default(),
        required: serde_json::from_value(member("required")).unwrap_or_default(),
    };
    let values = fields.properties.values_mut();
    values.filter_map(Value::as_object_mut).for_each(simplify);
    fields
}

/// The schema of an object that has the fields of all `parts`.
pub(super) fn object(parts: Vec<Fields>) -> Map<String, Value> {
    let mut all = Fields::default();
    for part in parts {
        all.properties.extend(part.properties);
        all.required.extend(part.required);
    }
    let mut schema = Map::new();
    schema.insert("type".to_owned(), json!("object"));
    schema.insert("properties".to_owned(), all.properties.into());
    if !all.required.is_empty() {
        schema.insert("required".to_owned(), all.required.into());
    }
    schema
}

/// Reduces a property to the plain subset. An optional field may be omitted, but not `null`.
fn simplify(property: &mut Map<String, Value>) {
    if let Some(Value::Array(types)) = property.get("type")
        && let Some(kind) = types.iter().find(|it| *it != "null").cloned()
    {
        property.insert("type".to_owned(), kind);
    }
    if let Some(Value::Array(values)) = property.get_mut("enum") {
        values.retain(|it| !it.is_null());
    }
    if let Some(Value::String(text)) = property.get_mut("description") {
        *text = text.replace('\n', " ");
    }
    property.remove("format");
    property.remove("default");
}
