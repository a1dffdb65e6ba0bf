//! A sort that costs the page little to download.

use std::collections::BinaryHeap;

/// As `sort_by_key` does it. That brings 5 KB of WebAssembly for each type that it sorts.
pub fn sorted_by_key<T, K: Ord>(items: Vec<T>, key_of: impl Fn(&T) -> K) -> Vec<T> {
    let keys: BinaryHeap<(K, usize)> = items.iter().map(key_of).zip(0..).collect();
    let mut items: Vec<Option<T>> = items.into_iter().map(Some).collect();
    let in_order = keys.into_sorted_vec().into_iter();
    in_order
        .filter_map(|(_, place)| items[place].take())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_with_the_same_key_keep_their_order() {
        let words = vec!["pit", "a", "lane", "car", "b"];
        assert_eq!(
            sorted_by_key(words, |word| word.len()),
            ["a", "b", "pit", "car", "lane"]
        );
    }
}
