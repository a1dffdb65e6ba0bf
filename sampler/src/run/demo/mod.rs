//! Plays made-up sessions through the real engine.

mod player;

use std::time::Duration;

use pitlane_agents::cast::{CAST, LIMITS};
use pitlane_core::observation::Observation;
use pitlane_core::quotas::{AccountKey, LimitsReport};
use pitlane_host::clock;
use pitlane_shared::{Millis, RateLimit};

use self::player::{Player, TICK, TICKS_A_LAP};
use crate::hub::Hub;

/// Two minutes of silence are not worth waiting for.
pub const STALL_AFTER: Duration = Duration::from_secs(6);

/// `extra` more cars are busy all the time.
pub fn start(hub: Hub, extra: usize) {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut players = Vec::new();
    for (role, place) in CAST.iter().cycle().take(CAST.len() + extra).zip(0..) {
        let mut player = Player::new(role, place);
        if players.len() >= CAST.len() {
            player.make_busy(rng.u32(..TICKS_A_LAP));
        }
        players.push(player);
    }
    std::thread::spawn(move || {
        for tick in 0.. {
            let mut out = Vec::new();
            for player in &mut players {
                player.play(tick, clock::now(), &mut out);
            }
            if tick % TICKS_A_LAP == 0 {
                out.extend(made_up_limits(clock::now()));
            }
            let is_new =
                |observation: &Observation| matches!(observation, Observation::Sighted(..));
            let has_new_car = out.iter().any(is_new);
            hub.observe(out);
            if has_new_car {
                hub.ask(|engine, now| {
                    for player in &players {
                        player.show_checkout(engine, now);
                    }
                });
            }
            std::thread::sleep(TICK);
        }
    });
}

/// Each is always as far from its reset, so no alert comes of them.
fn made_up_limits(now: Millis) -> impl Iterator<Item = Observation> {
    const HOUR_MS: Millis = 3_600_000;
    LIMITS.iter().map(move |limit| {
        let account = AccountKey {
            agent_id: limit.agent.into(),
            ..AccountKey::default()
        };
        let limit = RateLimit {
            used_percent: limit.used_percent,
            window_minutes: Some(limit.window_minutes),
            resets_at: Some((now / HOUR_MS + limit.hours_left) * HOUR_MS),
        };
        let report = LimitsReport {
            scope: String::new(),
            limits: vec![limit],
            seen_at: now,
        };
        Observation::OldLimits(account, report)
    })
}
