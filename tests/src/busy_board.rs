//! A board with one of each: a session that works, one that is done, and one that needs you.

use pitlane_shared::State;

use crate::claude::Claude;
use crate::lab::Lab;
use crate::sampler::Sampler;

/// It means something to tmux, to Pango and to a menu bar.
pub const ODD_TITLE: &str = "#[bg=red]#(id)<b>&|a";
pub const COMMAND: &str =
    "git push --force-with-lease origin feature/refunds && ./scripts/deploy --environment staging";

/// The sessions are in order of their numbers.
pub struct BusyBoard {
    pub sampler: Sampler,
    pub working: Claude,
    pub done: Claude,
    pub waiting: Claude,
}

impl Lab {
    pub fn busy_board(&self) -> BusyBoard {
        let sampler = self.serve();
        let start = |project: &str, title: &str| {
            let claude = self.claude(project);
            claude.begin_turn();
            claude.set_title(title);
            sampler.wait_for_session(title, |session| {
                session.state == State::Thinking && session.title.as_deref() == Some(title)
            });
            claude
        };
        let working = start("blog", "Write about the new checkout, at quite some length");
        let done = start("shop", "Mend the refund form");
        let waiting = start("shop-api", ODD_TITLE);
        done.end_turn(1000);
        sampler.wait_for_session("done", |session| session.is_done());
        waiting.ask_to_run(COMMAND);
        sampler.wait_for_summary();
        BusyBoard {
            sampler,
            working,
            done,
            waiting,
        }
    }
}
