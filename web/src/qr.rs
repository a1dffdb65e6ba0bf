//! Draws the QR code that pairs a device.

/// Its dark squares, as SVG path data.
pub fn path(rows: &[String]) -> String {
    let mut path = String::new();
    for (y, row) in rows.iter().enumerate() {
        for (x, _) in row.match_indices('#') {
            path += &format!("M{x} {y}h1v1h-1z");
        }
    }
    path
}
