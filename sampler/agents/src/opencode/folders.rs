//! opencode's folders, which follow the XDG rules on every system.

use std::path::{Path, PathBuf};

use pitlane_core::agent::Variables;

use super::product::Product;

pub const DATA: BaseFolder = BaseFolder {
    variable: "XDG_DATA_HOME",
    usual: ".local/share",
};
pub const CONFIG: BaseFolder = BaseFolder {
    variable: "XDG_CONFIG_HOME",
    usual: ".config",
};
pub const CACHE: BaseFolder = BaseFolder {
    variable: "XDG_CACHE_HOME",
    usual: ".cache",
};

pub struct BaseFolder {
    pub variable: &'static str,
    /// Its place in the user's home folder, unless the variable is set.
    usual: &'static str,
}

impl BaseFolder {
    /// The product's own part of it.
    pub fn path(&self, product: &Product, user_home: &Path, variables: Variables) -> PathBuf {
        let chosen = variables(self.variable).map(PathBuf::from);
        chosen
            .unwrap_or_else(|| user_home.join(self.usual))
            .join(product.name)
    }
}
