//! Sounds made with Web Audio. They are off until asked for.

use leptos::prelude::*;
use leptos::task::spawn_local;
use pitlane_web::cues::Cue;
use serde::{Deserialize, Serialize};
use wasm_bindgen::JsValue;
use web_sys::{AudioContext, OscillatorType};

use super::reactive::effect;
use super::{json, page};

/// A cue is not repeated sooner, however many cars give it.
const GAP_MS: f64 = 1500.0;
/// The same cue in another window within this time is for the same event.
const ECHO_MS: i32 = 400;
/// Longer than any cue. A running audio context keeps a core awake.
const SUSPEND_AFTER_MS: u32 = 3000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    pub is_on: bool,
    /// From 0 to 100.
    pub volume: u32,
    /// In the order of [`Cue::ALL`].
    pub cues: [bool; 3],
}

#[derive(Clone, Copy)]
pub struct Sound {
    pub choices: RwSignal<Choices>,
    /// A browser plays nothing until its user has clicked or typed in the page.
    is_page_untouched: RwSignal<bool>,
    context: StoredValue<Option<AudioContext>, LocalStorage>,
    played_at: StoredValue<[f64; 3]>,
}

/// Pitches are in hertz, and times in seconds.
struct Note {
    wave: OscillatorType,
    first_pitch: f32,
    last_pitch: f32,
    delay: f64,
    swell: f64,
    length: f64,
    loudness: f32,
}

fn notes(cue: Cue) -> &'static [Note] {
    use OscillatorType::{Sawtooth, Sine, Triangle};
    match cue {
        // Two slightly different pitches beat against each other, like an engine that ticks over.
        Cue::Engine => &[
            Note {
                wave: Sawtooth,
                first_pitch: 62.0,
                last_pitch: 46.0,
                delay: 0.0,
                swell: 0.25,
                length: 1.7,
                loudness: 0.16,
            },
            Note {
                wave: Sawtooth,
                first_pitch: 71.0,
                last_pitch: 53.0,
                delay: 0.0,
                swell: 0.25,
                length: 1.7,
                loudness: 0.12,
            },
        ],
        Cue::Chime => &[
            Note {
                wave: Sine,
                first_pitch: 880.0,
                last_pitch: 880.0,
                delay: 0.0,
                swell: 0.01,
                length: 0.7,
                loudness: 0.4,
            },
            Note {
                wave: Sine,
                first_pitch: 1175.0,
                last_pitch: 1175.0,
                delay: 0.16,
                swell: 0.01,
                length: 1.0,
                loudness: 0.35,
            },
        ],
        Cue::Flag => &[
            Note {
                wave: Triangle,
                first_pitch: 523.0,
                last_pitch: 523.0,
                delay: 0.0,
                swell: 0.01,
                length: 0.25,
                loudness: 0.35,
            },
            Note {
                wave: Triangle,
                first_pitch: 659.0,
                last_pitch: 659.0,
                delay: 0.1,
                swell: 0.01,
                length: 0.25,
                loudness: 0.35,
            },
            Note {
                wave: Triangle,
                first_pitch: 784.0,
                last_pitch: 784.0,
                delay: 0.2,
                swell: 0.01,
                length: 0.7,
                loudness: 0.35,
            },
        ],
    }
}

impl Sound {
    pub fn new() -> Self {
        let saved = page::remembered("sound").and_then(|text| json::read(&text));
        let choices = RwSignal::new(saved.unwrap_or(Choices {
            is_on: false,
            volume: 50,
            cues: [true; 3],
        }));
        effect(move || page::remember("sound", &json::write(&*choices.read()).unwrap_or_default()));
        let is_page_untouched = RwSignal::new(!page::has_been_touched());
        for event in ["click", "keyup"] {
            page::listen(&document(), event, move || {
                is_page_untouched.set(!page::has_been_touched())
            });
        }
        Self {
            choices,
            is_page_untouched,
            context: StoredValue::new_local(None),
            played_at: StoredValue::new([0.0; 3]),
        }
    }

    pub fn is_held_back(self) -> bool {
        self.choices.read().is_on && self.is_page_untouched.get()
    }

    pub fn toggle(self) {
        self.choices.update(|choices| choices.is_on ^= true);
        // A browser lets sound start only from a click or a key, such as this one.
        self.cue(Cue::Flag);
    }

    pub fn cue(self, cue: Cue) {
        let is_wanted = self
            .choices
            .with_untracked(|choices| choices.is_on && choices.cues[cue as usize]);
        if is_wanted && js_sys::Date::now() - self.played_at.get_value()[cue as usize] > GAP_MS {
            self.play(cue);
        }
    }

    pub fn play(self, cue: Cue) {
        let now = js_sys::Date::now();
        self.played_at
            .update_value(|times| times[cue as usize] = now);
        let Some(context) = self
            .context
            .get_value()
            .or_else(|| AudioContext::new().ok())
        else {
            return;
        };
        self.context.set_value(Some(context.clone()));
        let volume = self
            .choices
            .with_untracked(|choices| (choices.volume.min(100) as f32 / 100.0).powi(2));
        spawn_local(async move {
            // Until the user touches the page this waits, and by then the cue is stale.
            let Ok(resumed) = context.resume() else {
                return;
            };
            if resumed.await.is_ok() && js_sys::Date::now() - now < GAP_MS {
                let context = context.clone();
                page::in_one_window(&format!("pitlane.{cue:?}"), ECHO_MS, move || {
                    let _ = notes(cue)
                        .iter()
                        .try_for_each(|note| sound_note(&context, note, volume));
                });
            }
            page::sleep(SUSPEND_AFTER_MS).await;
            if self.played_at.get_value().iter().all(|&at| at <= now) {
                let _ = context.suspend();
            }
        });
    }
}

fn sound_note(context: &AudioContext, note: &Note, volume: f32) -> Result<(), JsValue> {
    const SILENT: f32 = 0.0001;
    let start = context.current_time() + note.delay;
    let oscillator = context.create_oscillator()?;
    let muffler = context.create_biquad_filter()?;
    let gain = context.create_gain()?;
    oscillator.set_type(note.wave);
    oscillator
        .frequency()
        .set_value_at_time(note.first_pitch, start)?
        .linear_ramp_to_value_at_time(note.last_pitch, start + note.length)?;
    muffler.frequency().set_value(note.first_pitch * 4.0);
    let peak = (note.loudness * volume).max(SILENT);
    gain.gain()
        .set_value_at_time(SILENT, start)?
        .linear_ramp_to_value_at_time(peak, start + note.swell)?
        .exponential_ramp_to_value_at_time(SILENT, start + note.length)?;
    oscillator
        .connect_with_audio_node(&muffler)?
        .connect_with_audio_node(&gain)?
        .connect_with_audio_node(&context.destination())?;
    oscillator.start_with_when(start)?;
    oscillator.stop_with_when(start + note.length)
}
