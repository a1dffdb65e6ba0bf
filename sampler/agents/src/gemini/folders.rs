//! Where chats are: `tmp/<project>/chats/`.

use std::path::{Path, PathBuf};

use pitlane_core::text::is_plain_id;
use sha2::{Digest, Sha256};

use crate::kit::files::{entries, read_small};
use crate::log::json::Object;

/// A larger list is not read.
const MAX_PROJECTS_BYTES: u64 = 4 << 20;
const MAX_PATH_FILE_BYTES: u64 = 1 << 16;

/// The folders that may hold the chats of a project.
pub fn chat_folders(home: &Path, cwd: &str) -> impl Iterator<Item = PathBuf> + use<> {
    // Older versions named the folder by the path's hash.
    let hash = format!("{:x}", Sha256::digest(cwd));
    let names = short_name(home, cwd).into_iter().chain([hash]);
    let projects = home.join("tmp");
    names.map(move |name| projects.join(name).join("chats"))
}

/// The project's folder, of which a chat's own header has only a hash.
pub fn project_of(chat: &Path) -> Option<String> {
    let file = chat.parent()?.with_file_name(".project_root");
    Some(read_small(&file, MAX_PATH_FILE_BYTES)?.trim().to_owned())
}

/// A subagent's chat is in `chats/<parent session>/`.
pub fn parent_session(chat: &Path) -> Option<String> {
    let folder = chat.parent()?;
    if !folder.parent()?.ends_with("chats") {
        return None;
    }
    folder.file_name()?.to_str().map(String::from)
}

/// The folder of the chats of a chat's subagents. A chat's name ends in the start of its id.
pub fn subagent_folder(chat: &Path) -> Option<PathBuf> {
    let (_, start_of_id) = chat.file_stem()?.to_str()?.rsplit_once('-')?;
    let is_named_after_it = |name: &str| name.starts_with(start_of_id);
    entries(chat.parent()?).find(|folder| {
        let name = folder.file_name().and_then(|name| name.to_str());
        name.is_some_and(is_named_after_it)
    })
}

/// The name that `projects.json` gives a project.
fn short_name(home: &Path, cwd: &str) -> Option<String> {
    let text = read_small(&home.join("projects.json"), MAX_PROJECTS_BYTES)?;
    let projects = Object::parse(&text).ok()?.object("projects");
    // On Windows the paths there are in lower case.
    let name = projects
        .get(cwd)
        .text()
        .or_else(|| projects.get(&cwd.to_lowercase()).text())?;
    is_plain_id(&name).then(|| name.into_owned())
}
