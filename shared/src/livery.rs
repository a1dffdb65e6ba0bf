//! How an agent's cars are painted.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Livery {
    /// The two shades of its body, each as `0xRRGGBB`.
    pub light: u32,
    pub dark: u32,
    /// Which sixteenths of its length have a stripe, the tail's being the highest bit.
    /// They tell agents apart where colours do not.
    pub stripes: u16,
}

impl Livery {
    /// That of a program which gives no name.
    pub const NAMELESS: Self = Self::new(0xe4d36a, 0x9a8a2c, 0b0001_0001_0001_0000);

    pub const fn new(light: u32, dark: u32, stripes: u16) -> Self {
        Self {
            light,
            dark,
            stripes,
        }
    }

    /// For an agent that is known only by the name in its posts.
    pub fn of_name(name: &str) -> Self {
        let mix = |hash: u16, byte: u8| (hash ^ u16::from(byte)).wrapping_mul(40_503);
        Self {
            stripes: name.bytes().fold(0, mix),
            ..Self::NAMELESS
        }
    }

    /// The light and the dark shade, as CSS writes them.
    pub fn shades(self) -> [String; 2] {
        [self.light, self.dark].map(|shade| format!("#{:06x}", shade & 0xff_ffff))
    }

    pub fn colour(self) -> String {
        let [light, _] = self.shades();
        light
    }
}

impl Default for Livery {
    fn default() -> Self {
        Self::NAMELESS
    }
}
