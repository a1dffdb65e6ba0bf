//! Gives folders short names that tell them apart.

use std::collections::{BTreeMap, HashMap};

use pitlane_core::text::one_line;

/// Each path's last part, and as many more as it takes. With `privacy`, a number takes their place.
pub fn of_paths<'a>(
    paths: impl Iterator<Item = &'a str>,
    privacy: bool,
) -> HashMap<String, String> {
    let mut namesakes: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for path in paths {
        namesakes.entry(ending(path, 1)).or_default().push(path);
    }
    let mut names = HashMap::new();
    for (short_name, paths) in namesakes {
        let parts = if privacy { 1 } else { parts_needed(&paths) };
        let mut counts: HashMap<String, usize> = HashMap::new();
        for path in paths {
            let name = if parts == 1 {
                short_name.clone()
            } else {
                ending(path, parts)
            };
            let count = counts.entry(name.clone()).or_default();
            *count += 1;
            let name = if *count > 1 {
                format!("{name} ({count})")
            } else {
                name
            };
            names.insert(path.to_owned(), name);
        }
    }
    names
}

fn parts_needed(paths: &[&str]) -> usize {
    const MOST_PARTS: usize = 4;
    let tells_apart = |&parts: &usize| {
        let mut endings: Vec<String> = paths.iter().map(|path| ending(path, parts)).collect();
        endings.sort();
        endings.windows(2).all(|pair| pair[0] != pair[1])
    };
    (1..MOST_PARTS).find(tells_apart).unwrap_or(MOST_PARTS)
}

fn ending(path: &str, count: usize) -> String {
    let parts = path.rsplit(['/', '\\']).filter(|part| !part.is_empty());
    let mut parts: Vec<&str> = parts.take(count).collect();
    parts.reverse();
    one_line(&if parts.is_empty() {
        path.to_owned()
    } else {
        parts.join("/")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_namesakes_get_more_of_their_path() {
        let paths = [
            "/code/client-a/api",
            r"C:\code\client-b\api",
            "/code/shop",
            "/",
        ];
        let names = |privacy| {
            let names = of_paths(paths.into_iter(), privacy);
            paths.map(|path| names[path].clone())
        };
        assert_eq!(names(false), ["client-a/api", "client-b/api", "shop", "/"]);
        assert_eq!(names(true), ["api", "api (2)", "shop", "/"]);
    }
}
