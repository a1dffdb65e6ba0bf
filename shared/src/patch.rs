//! Derives a record's patch type from its one list of fields, so that the two cannot drift apart.

use serde::{Deserialize, Deserializer};

/// Tells a field that is `null` (changed to unknown) from one that is absent (unchanged).
pub(crate) fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}

macro_rules! record_with_patch {
    (
        $(#[$meta:meta])*
        $record:ident, $patch:ident {
            $($(#[$field_meta:meta])* $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
        #[serde(rename_all = "camelCase")]
        pub struct $record {
            /// Pitlane's own key, stable for as long as the record lives.
            pub id: String,
            $($(#[$field_meta])* pub $field: $type,)*
        }

        /// The `id` and the fields that changed. A new record comes with all of its fields.
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub struct $patch {
            #[serde(default)]
            pub id: String,
            $(
                #[serde(
                    default,
                    skip_serializing_if = "Option::is_none",
                    deserialize_with = "crate::patch::present"
                )]
                pub $field: Option<$type>,
            )*
        }

        /// It is read as a patch to an empty record, so that the page downloads one reader for
        /// both.
        impl<'de> serde::Deserialize<'de> for $record {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let mut record = Self::default();
                record.apply($patch::deserialize(input)?);
                Ok(record)
            }
        }

        impl $record {
            /// What turns `before` into this record.
            pub fn patch_from(&self, before: Option<&Self>) -> $patch {
                $patch {
                    id: self.id.clone(),
                    $(
                        $field: before
                            .is_none_or(|old| old.$field != self.$field)
                            .then(|| self.$field.clone()),
                    )*
                }
            }

            pub fn apply(&mut self, patch: $patch) {
                self.id = patch.id;
                $(if let Some(value) = patch.$field {
                    self.$field = value;
                })*
            }
        }
    };
}
pub(crate) use record_with_patch;
