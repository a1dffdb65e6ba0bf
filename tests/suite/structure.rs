//! The shape of the sampler's source. It is read line by line, which relies on rustfmt's layout.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use pitlane_tests::lab::Lab;

const CRATE_ROOTS: [&str; 7] = [
    "agents/src/lib.rs",
    "build/main.rs",
    "core/src/lib.rs",
    "history/src/lib.rs",
    "host/src/lib.rs",
    "src/lib.rs",
    "src/main.rs",
];
const TEST_ONLY: [&str; 3] = [
    "#[cfg(test)]",
    "#[cfg(all(test,",
    "#[cfg(any(test, fuzzing))]",
];

/// A file of a crate, without its tests.
struct Module {
    file: PathBuf,
    /// Its path from the crate's root. The files for different systems can share one.
    path: Vec<String>,
    /// Each with its number.
    lines: Vec<(usize, String)>,
    children: Vec<PathBuf>,
}

fn sampler_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("sampler")
}

/// The module in `file` and all below it.
fn modules(file: &Path, path: &[String]) -> Vec<Module> {
    let lines = without_tests(&fs::read_to_string(file).unwrap());
    let mut found = Vec::new();
    let mut children = Vec::new();
    let mut chosen_file = None;
    for (_, line) in &lines {
        if let Some(rest) = line.strip_prefix("#[path = \"") {
            chosen_file = Some(file.with_file_name(rest.trim_end_matches("\"]")));
        } else if let [.., "mod", name, ";"] = tokens(line)[..] {
            let child = chosen_file.take().unwrap_or_else(|| child_file(file, name));
            found.extend(modules(&child, &[path, &[name.to_owned()]].concat()));
            children.push(child);
        }
    }
    found.push(Module {
        file: file.to_owned(),
        path: path.to_vec(),
        lines,
        children,
    });
    found
}

fn child_file(parent: &Path, name: &str) -> PathBuf {
    let child = match parent.file_stem().unwrap().to_str() {
        Some("lib" | "main" | "mod") => parent.with_file_name(name),
        _ => parent.with_extension("").join(name),
    };
    let plain = child.with_extension("rs");
    if plain.is_file() {
        plain
    } else {
        child.join("mod.rs")
    }
}

fn without_tests(text: &str) -> Vec<(usize, String)> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut kept = Vec::new();
    let mut lines = (1..).zip(text.lines());
    while let Some((number, line)) = lines.next() {
        if TEST_ONLY
            .iter()
            .any(|start| line.trim_start().starts_with(start))
        {
            lines.find(|(_, last)| indent(last) == indent(line) && last.ends_with([';', '}', ',']));
        } else {
            kept.push((number, line.to_owned()));
        }
    }
    kept
}

/// The words and single signs of a line, up to any comment.
fn tokens(line: &str) -> Vec<&str> {
    let is_sign = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let code = line.split("//").next().unwrap();
    let mut tokens = Vec::new();
    for piece in code.split_inclusive(is_sign) {
        let word = piece.trim_end_matches(is_sign);
        tokens.extend([word, piece[word.len()..].trim()]);
    }
    tokens.retain(|token| !token.is_empty());
    tokens
}

/// Reads a path, or a tree of them as in `a::{b, c::d}`. Returns the tokens that follow it.
fn read_paths<'a>(
    tokens: &'a [&'a str],
    mut path: Vec<String>,
    paths: &mut Vec<Vec<String>>,
) -> &'a [&'a str] {
    let mut rest = &tokens[1..];
    match tokens[0] {
        "{" => {
            while rest[0] != "}" {
                rest = match rest {
                    [",", after @ ..] | ["as", _, after @ ..] => after,
                    _ => read_paths(rest, path.clone(), paths),
                };
            }
            return &rest[1..];
        }
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" => {}
        name => path.push(name.to_owned()),
    }
    if let [":", ":", after @ ..] = rest {
        return read_paths(after, path, paths);
    }
    paths.push(path);
    rest
}

/// The other files that a module declares or names.
fn imports<'a>(module: &'a Module, all: &'a [Module]) -> BTreeSet<&'a Path> {
    let tokens: Vec<&str> = module
        .lines
        .iter()
        .flat_map(|(_, line)| tokens(line))
        .collect();
    let mut paths = Vec::new();
    let mut rest = &tokens[..];
    while !rest.is_empty() {
        rest = match rest {
            ["crate" | "super" | "self", ":", ":", ..] => {
                read_paths(rest, module.path.clone(), &mut paths)
            }
            _ => &rest[1..],
        };
    }
    let mut files: BTreeSet<&Path> = module.children.iter().map(PathBuf::as_path).collect();
    for mut path in paths {
        while all.iter().all(|other| other.path != path) {
            path.pop();
        }
        if path != module.path {
            let named = all.iter().filter(|other| other.path == path);
            files.extend(named.map(|other| other.file.as_path()));
        }
    }
    files
}

/// Circles of imports in a crate, as `a.rs -> b.rs -> a.rs`. It is empty only if there are none.
fn circles(root: &Path) -> Vec<String> {
    let all = modules(root, &[]);
    let mut unvisited = BTreeMap::new();
    for module in &all {
        unvisited.insert(module.file.as_path(), imports(module, &all));
    }
    let mut found = Vec::new();
    walk(root, &mut unvisited, &mut Vec::new(), &mut found);
    let name = |file: &&Path| {
        let short = file.strip_prefix(root.parent().unwrap()).unwrap();
        short.display().to_string()
    };
    let describe = |circle: &Vec<&Path>| circle.iter().map(name).collect::<Vec<_>>().join(" -> ");
    found.iter().map(describe).collect()
}

fn walk<'a>(
    file: &'a Path,
    unvisited: &mut BTreeMap<&'a Path, BTreeSet<&'a Path>>,
    trail: &mut Vec<&'a Path>,
    circles: &mut Vec<Vec<&'a Path>>,
) {
    if let Some(start) = trail.iter().position(|earlier| *earlier == file) {
        circles.push([&trail[start..], &[file]].concat());
    } else if let Some(imports) = unvisited.remove(file) {
        trail.push(file);
        for import in imports {
            walk(import, unvisited, trail, circles);
        }
        trail.pop();
    }
}

/// Fails with each line outside tests that `is_wrong`, which is given its file's path in
/// `sampler/`.
#[track_caller]
fn assert_no_line(is_wrong: impl Fn(&Path, &str) -> bool) {
    let sampler = sampler_folder();
    let mut wrong = Vec::new();
    for module in CRATE_ROOTS
        .iter()
        .flat_map(|root| modules(&sampler.join(root), &[]))
    {
        let file = module.file.strip_prefix(&sampler).unwrap();
        for (number, line) in module.lines.iter().filter(|(_, line)| is_wrong(file, line)) {
            wrong.push(format!(
                "sampler/{}:{number}: {}",
                file.display(),
                line.trim()
            ));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn no_files_of_a_crate_import_each_other_in_a_circle() {
    let mut found = Vec::new();
    for root in CRATE_ROOTS {
        for circle in circles(&sampler_folder().join(root)) {
            found.push(format!("under sampler/{root}: {circle}"));
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_made_up_circle_is_found_unless_only_a_test_closes_it() {
    let lab = Lab::default();
    let root = lab.write("lib.rs", "mod a;\npub mod b;\n#[cfg(test)]\nmod tests;\n");
    lab.write("a.rs", "use crate::{\n    b::{self as other, Thing},\n};\n");
    lab.write("b/mod.rs", "#[path = \"linux.rs\"]\nmod os;\n");
    let call = "fn call() { super::super::a::run() }";
    lab.write("b/linux.rs", call);
    let circle = "a.rs -> b/mod.rs -> b/linux.rs -> a.rs";
    assert_eq!(
        circles(&root),
        [circle.replace('/', std::path::MAIN_SEPARATOR_STR)]
    );

    lab.write(
        "b/linux.rs",
        format!("// {call}\n#[cfg(test)]\nmod tests {{\n    {call}\n}}\n"),
    );
    assert_eq!(circles(&root), [""; 0]);
}

#[test]
fn no_agent_is_named_outside_its_crate_but_in_the_settings_and_the_lists_of_models() {
    let allowed = [
        "agents",
        "src/settings",
        "core/src/prices",
        "core/src/models.rs",
    ];
    assert_no_line(|file, line| {
        let lower_case = line.to_lowercase();
        let names = [
            "claude", "codex", "gemini", "opencode", "copilot", "qwen", "\"cline", "vibe",
        ];
        let names_one = names.iter().any(|name| lower_case.contains(name))
            || tokens(line)
                .windows(4)
                .any(|path| path == ["Agent", ":", ":", "Pi"]);
        names_one && !allowed.iter().any(|place| file.starts_with(place))
    });
}

#[test]
fn only_the_host_crate_asks_which_system_it_is_built_for() {
    assert_no_line(|file, line| {
        let tokens = tokens(line);
        let has = |word| tokens.contains(&word);
        let asks_for_family = (has("cfg") || has("cfg_attr")) && (has("unix") || has("windows"));
        // The agents' kit needs a file's inode, which only Unix has. The build script is not
        // shipped.
        let may_ask_for_family = file.starts_with("agents/src/kit") || file.starts_with("build");
        let is_wrong = has("target_os") || (asks_for_family && !may_ask_for_family);
        is_wrong && !file.starts_with("host")
    });
}

#[test]
fn no_loose_file_lies_at_the_top_of_the_program_s_crate() {
    let entries = fs::read_dir(sampler_folder().join("src")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut files: Vec<String> = names.filter(|name| name.ends_with(".rs")).collect();
    files.sort();
    assert_eq!(files, ["lib.rs", "main.rs"]);
}
