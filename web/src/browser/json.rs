//! JSON, through the browser's own parser, which need not be downloaded.

use pitlane_shared::Json;
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::{Closure, JsValue, wasm_bindgen};

type Reviver = dyn Fn(JsValue, JsValue) -> JsValue;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = JSON, js_name = parse)]
    fn parse_with(text: &str, reviver: &Closure<Reviver>) -> Result<JsValue, JsValue>;
}

/// Text that is not JSON reads as nothing.
pub struct Parsed(Option<JsValue>);

impl Parsed {
    pub fn of(text: &str) -> Self {
        Self(parse_with(text, &Closure::new(|_key, value| within_range(value))).ok())
    }
}

impl Json for Parsed {
    fn read<T: DeserializeOwned>(&self) -> Option<T> {
        serde_wasm_bindgen::from_value(self.0.clone()?).ok()
    }
}

/// A log can state any count, and one that JavaScript cannot hold exactly would fail its whole message.
fn within_range(value: JsValue) -> JsValue {
    const LARGEST: f64 = js_sys::Number::MAX_SAFE_INTEGER;
    match value.as_f64() {
        Some(number) if number.abs() > LARGEST => LARGEST.copysign(number).into(),
        _ => value,
    }
}

pub fn read<T: DeserializeOwned>(text: &str) -> Option<T> {
    Parsed::of(text).read()
}

pub fn write(value: &impl Serialize) -> Option<String> {
    let serializer = serde_wasm_bindgen::Serializer::json_compatible();
    let text = js_sys::JSON::stringify(&value.serialize(&serializer).ok()?);
    text.ok().map(String::from)
}
