//! Settings files, which some agents allow comments in.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;

/// JSON with comments, as plain JSON.
pub fn without_comments(jsonc: &str) -> Option<String> {
    let root = CstRootNode::parse(jsonc, &ParseOptions::default()).ok()?;
    Some(root.to_serde_value()?.to_string())
}
