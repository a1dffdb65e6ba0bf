//! Whether, when and in which words to tell the user.
//!
//! The engine lists the alerts whose causes hold, each with how far its delivery has got. Every
//! outlet works from that list and these rules, so nothing depends on catching a moment.

mod alert;
mod banner;
mod delivery;
pub mod rules;
pub mod visit;

pub use self::alert::{Alert, Origin, Standing};
pub use self::banner::{Banner, banners};
pub use self::delivery::{AlertId, Delivery, Progress, PushTarget, Stage, Told};

#[cfg(test)]
mod tests;
