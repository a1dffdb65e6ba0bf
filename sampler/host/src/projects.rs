//! Reads in projects' folders, which can be on a mount that never answers. Another thread does the
//! reading, and its caller waits only a moment.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long a caller waits.
const WAIT: Duration = Duration::from_millis(100);
/// Once one folder is slow, others on its mount will be too, and each must cost little.
const WAIT_BESIDE_SLOW: Duration = Duration::from_millis(10);
/// A folder that has not answered for this long is a problem.
const STUCK_AFTER: Duration = Duration::from_secs(2);
/// A late answer stands for this long, so that those who ask again get it.
const LATE_ANSWER_LIFE: Duration = Duration::from_secs(60);
/// Each slow folder holds a thread. Past this many, no folder is read.
const MAX_SLOW_FOLDERS: usize = 64;
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Question {
    folder: PathBuf,
    /// Without one, it asks for the folder's real path.
    file: Option<String>,
}

#[derive(Clone, Debug)]
enum Answer {
    RealFolder(PathBuf),
    File(Option<Vec<u8>>),
}

/// A thread that answers questions, until it is dropped.
struct Reader {
    questions: Sender<Question>,
    answers: Receiver<Answer>,
}

struct Unanswered {
    question: Question,
    reader: Reader,
    asked_at: Instant,
}

struct LateAnswer {
    answer: Answer,
    came_at: Instant,
}

pub struct Projects {
    state: Mutex<State>,
    answer: fn(&Question) -> Answer,
}

#[derive(Default)]
struct State {
    free_reader: Option<Reader>,
    /// One for each slow folder.
    unanswered: Vec<Unanswered>,
    late_answers: HashMap<Question, LateAnswer>,
}

impl Default for Projects {
    fn default() -> Self {
        Self {
            state: Mutex::default(),
            answer: answer_from_disk,
        }
    }
}

impl Projects {
    pub fn real_folder(&self, folder: &Path) -> Option<PathBuf> {
        let question = Question {
            folder: folder.to_owned(),
            file: None,
        };
        match self.ask(question)? {
            Answer::RealFolder(real) => Some(real),
            Answer::File(_) => None,
        }
    }

    pub fn read(&self, folder: &Path, file: &str) -> Option<Vec<u8>> {
        let question = Question {
            folder: folder.to_owned(),
            file: Some(file.to_owned()),
        };
        match self.ask(question)? {
            Answer::File(bytes) => bytes,
            Answer::RealFolder(_) => None,
        }
    }

    /// Returns whether a slow folder has answered since the last call, so that asking again will
    /// help.
    pub fn collect_late_answers(&self) -> bool {
        let state = &mut *self.lock();
        state
            .late_answers
            .retain(|_, late| late.came_at.elapsed() < LATE_ANSWER_LIFE);
        let slow_before = state.unanswered.len();
        state.unanswered.retain(|unanswered| {
            let Ok(answer) = unanswered.reader.answers.try_recv() else {
                return true;
            };
            let late = LateAnswer {
                answer,
                came_at: Instant::now(),
            };
            state.late_answers.insert(unanswered.question.clone(), late);
            false
        });
        state.unanswered.len() < slow_before
    }

    pub fn stuck_folders(&self) -> Vec<PathBuf> {
        let state = self.lock();
        let stuck = state
            .unanswered
            .iter()
            .filter(|unanswered| unanswered.asked_at.elapsed() >= STUCK_AFTER);
        stuck
            .map(|unanswered| unanswered.question.folder.clone())
            .collect()
    }

    pub fn has_slow_folder(&self) -> bool {
        !self.lock().unanswered.is_empty()
    }

    fn ask(&self, question: Question) -> Option<Answer> {
        let mut state = self.lock();
        if let Some(late) = state.late_answers.get(&question) {
            return Some(late.answer.clone());
        }
        let is_slow = state
            .unanswered
            .iter()
            .any(|unanswered| question.folder.starts_with(&unanswered.question.folder));
        if is_slow || state.unanswered.len() >= MAX_SLOW_FOLDERS {
            return None;
        }
        let reader = state
            .free_reader
            .take()
            .or_else(|| Reader::start(self.answer))?;
        reader.questions.send(question.clone()).ok()?;
        let wait = if state.unanswered.is_empty() {
            WAIT
        } else {
            WAIT_BESIDE_SLOW
        };
        let answer = reader.answers.recv_timeout(wait).ok();
        match answer {
            Some(_) => state.free_reader = Some(reader),
            None => state.unanswered.push(Unanswered {
                question,
                reader,
                asked_at: Instant::now(),
            }),
        }
        answer
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Reader {
    fn start(answer: fn(&Question) -> Answer) -> Option<Self> {
        let (questions, asked) = mpsc::channel();
        let (answered, answers) = mpsc::channel();
        let work = move || {
            asked
                .iter()
                .try_for_each(|question| answered.send(answer(&question)))
        };
        std::thread::Builder::new().spawn(work).ok()?;
        Some(Self { questions, answers })
    }
}

fn answer_from_disk(Question { folder, file }: &Question) -> Answer {
    let Some(file) = file else {
        return Answer::RealFolder(folder.canonicalize().unwrap_or_else(|_| folder.clone()));
    };
    Answer::File(read_small_file(&folder.join(file)))
}

pub(crate) fn read_small_file(path: &Path) -> Option<Vec<u8>> {
    // Opening a pipe would block.
    let metadata = path.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return None;
    }
    std::fs::read(path).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    static MOUNT: Mutex<()> = Mutex::new(());

    fn answer_unless_mount_is_held(question: &Question) -> Answer {
        if question.folder.starts_with("/mount") {
            drop(MOUNT.lock());
        }
        Answer::File(Some(b"text".into()))
    }

    #[test]
    fn a_folder_that_hangs_costs_one_thread_and_its_answer_comes_late() {
        let projects = Projects {
            state: Mutex::default(),
            answer: answer_unless_mount_is_held,
        };
        let held = MOUNT.lock();
        for file in ["a", "b", "c"] {
            assert_eq!(projects.read(Path::new("/mount/app"), file), None);
        }
        assert_eq!(projects.lock().unanswered.len(), 1);
        assert!(!projects.collect_late_answers());

        drop(held);
        while !projects.collect_late_answers() {
            std::thread::yield_now();
        }
        assert_eq!(
            projects.read(Path::new("/mount/app"), "a"),
            Some(b"text".into())
        );
        assert!(!projects.has_slow_folder());
    }
}
