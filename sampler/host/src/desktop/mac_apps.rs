//! Works out which macOS app a process runs in.

use pitlane_core::process::Process;

struct KnownApp {
    /// The value that it gives to `TERM_PROGRAM`.
    term_program: &'static str,
    /// How the names of its processes begin.
    process_prefix: &'static str,
    bundle_id: &'static str,
}

const KNOWN_APPS: &[KnownApp] = &[
    KnownApp {
        term_program: "Apple_Terminal",
        process_prefix: "Terminal",
        bundle_id: "com.apple.Terminal",
    },
    KnownApp {
        term_program: "iTerm.app",
        process_prefix: "iTerm",
        bundle_id: "com.googlecode.iterm2",
    },
    KnownApp {
        term_program: "ghostty",
        process_prefix: "ghostty",
        bundle_id: "com.mitchellh.ghostty",
    },
    KnownApp {
        term_program: "WezTerm",
        process_prefix: "wezterm",
        bundle_id: "com.github.wez.wezterm",
    },
    KnownApp {
        term_program: "kitty",
        process_prefix: "kitty",
        bundle_id: "net.kovidgoyal.kitty",
    },
    KnownApp {
        term_program: "alacritty",
        process_prefix: "alacritty",
        bundle_id: "org.alacritty",
    },
    KnownApp {
        term_program: "WarpTerminal",
        process_prefix: "Warp",
        bundle_id: "dev.warp.Warp-Stable",
    },
    KnownApp {
        term_program: "zed",
        process_prefix: "zed",
        bundle_id: "dev.zed.Zed",
    },
    KnownApp {
        term_program: "vscode",
        process_prefix: "Code",
        bundle_id: "com.microsoft.VSCode",
    },
];

/// The bundle id of the app that a process runs in.
pub fn bundle_id(process: &Process) -> Option<&str> {
    // Forks of VS Code and Ghostty keep the original's `TERM_PROGRAM`, so this variable comes
    // first.
    if let Some(bundle_id) = process.variable("__CFBundleIdentifier") {
        return Some(bundle_id);
    }
    // macOS can hide a signed program's environment, and then only its ancestry is left.
    let app = app_by_term_program(process).or_else(|| app_by_ancestry(process))?;
    Some(app.bundle_id)
}

fn app_by_term_program(process: &Process) -> Option<&'static KnownApp> {
    let term_program = process.variable("TERM_PROGRAM")?;
    KNOWN_APPS
        .iter()
        .find(|app| app.term_program == term_program)
}

fn app_by_ancestry(process: &Process) -> Option<&'static KnownApp> {
    process.ancestors.iter().find_map(|ancestor| {
        KNOWN_APPS
            .iter()
            .find(|app| ancestor.name.starts_with(app.process_prefix))
    })
}
