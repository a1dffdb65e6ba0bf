//! The install script and the Homebrew formula. Each holds the checksums of the archives.

use std::fs;

use super::files::{self, VERSION};
use super::platform::Platform;

/// Where the archives will be. Without it, the installers take them from where they were made.
const URL_VARIABLE: &str = "PITLANE_DOWNLOAD_URL";
const SCRIPT: &str = include_str!("../../packaging/install.sh");
const FORMULA: &str = include_str!("../../packaging/pitlane.rb");

pub fn write(platforms: &[Platform]) -> anyhow::Result<()> {
    let here = format!("file://{}", files::dist().display())
        .replace(' ', "%20")
        .replace('\'', "%27");
    let url = std::env::var(URL_VARIABLE).unwrap_or(here);
    let mut checksums = String::new();
    let mut downloads = String::new();
    for platform in platforms.iter().filter(|platform| platform.os != "windows") {
        let checksum = files::checksum(&fs::read(platform.archive())?);
        checksums += &format!("{}) checksum={checksum} ;;\n    ", platform.target);
        let chip = if platform.is_arm() { "arm" } else { "intel" };
        downloads += &format!(
            "\n  on_{} do\n    on_{chip} do\n      url \"{url}/{}\"\n      sha256 \
             \"{checksum}\"\n    end\n  end\n",
            platform.os,
            platform.archive_name()
        );
    }
    let fill = |template: &str| {
        template
            .replace("@VERSION@", VERSION)
            .replace("@URL@", &url)
            .replace("@CHECKSUMS@", &checksums)
            .replace("@DOWNLOADS@", &downloads)
    };
    fs::write(files::dist().join("install.sh"), fill(SCRIPT))?;
    Ok(fs::write(files::dist().join("pitlane.rb"), fill(FORMULA))?)
}
