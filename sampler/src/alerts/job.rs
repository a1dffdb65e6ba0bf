//! What the alerting thread is told.

use pitlane_core::alerts::rules::Desk;
use pitlane_core::alerts::{AlertId, PushTarget};
use pitlane_host::desktop::Reach;
use tokio::sync::oneshot;

use super::push::Failure;

pub enum Job {
    AlertsChanged,
    /// The check of an alert's terminal is over.
    Checked(AlertId, anyhow::Result<Desk>),
    /// The wait for an idle desk is over. The alert is named if no input came.
    WaitedForIdleDesk(Option<AlertId>),
    Pushed(AlertId, PushTarget, Result<(), Failure>),
    Test(oneshot::Sender<TestReport>),
}

pub struct TestReport {
    pub desktop: anyhow::Result<Reach>,
    /// Each target that is set up, and where its outcome will come.
    pub pushes: Vec<(PushTarget, oneshot::Receiver<Result<(), Failure>>)>,
}
