//! Puts right a context window that was only assumed.

pub const STANDARD: u64 = 200_000;
pub const MILLION: u64 = 1_000_000;

/// A window cannot be smaller than what the model has been seen to hold. Models of the standard
/// size can be switched to a million, and of any other nothing more is known.
pub fn corrected(assumed: u64, peak_tokens: u64) -> Option<u64> {
    if peak_tokens <= assumed {
        return Some(assumed);
    }
    (assumed == STANDARD && peak_tokens <= MILLION).then_some(MILLION)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usage_above_an_assumed_window_corrects_it() {
        assert_eq!(corrected(200_000, 200_000), Some(200_000));
        assert_eq!(corrected(200_000, 200_001), Some(1_000_000));
        assert_eq!(corrected(128_000, 130_000), None);
    }
}
