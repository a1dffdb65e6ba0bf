//! The task list that an agent keeps for itself.

use pitlane_shared::{Progress, Todo};

use crate::text::one_line;

/// Further tasks are left out.
const MAX_TODOS: usize = 100;

/// A change to the list. Each `status` is the agent's own word.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TodoChange<'a> {
    /// The whole list is about to be added again.
    Cleared,
    Added {
        id: &'a str,
        text: &'a str,
        status: &'a str,
    },
    Moved {
        id: &'a str,
        status: &'a str,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Todos(Vec<Entry>);

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    id: String,
    todo: Todo,
}

impl Todos {
    /// Without `keeps_text` the tasks are only counted, since they are words of the conversation.
    pub fn change(&mut self, change: TodoChange, keeps_text: bool) {
        match change {
            TodoChange::Cleared => self.0.clear(),
            TodoChange::Added { .. } if self.0.len() == MAX_TODOS => {}
            TodoChange::Added { id, text, status } => {
                let text = if keeps_text {
                    one_line(text)
                } else {
                    String::new()
                };
                let todo = Todo {
                    text,
                    ..Todo::default()
                };
                self.0.push(Entry {
                    id: one_line(id),
                    todo,
                });
                self.set_status(self.0.len() - 1, status);
            }
            TodoChange::Moved { id, status } => {
                if let Some(place) = self.0.iter().rposition(|entry| entry.id == id) {
                    self.set_status(place, status);
                }
            }
        }
    }

    fn set_status(&mut self, place: usize, status: &str) {
        if matches!(status, "cancelled" | "deleted") {
            self.0.remove(place);
        } else {
            let todo = &mut self.0[place].todo;
            todo.is_started = status == "in_progress";
            todo.is_done = status == "completed";
        }
    }

    /// Whether it has tasks, and all are done.
    pub fn is_finished(&self) -> bool {
        !self.0.is_empty() && self.iter().all(|todo| todo.is_done)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Todo> {
        self.0.iter().map(|entry| &entry.todo)
    }

    pub fn progress(&self) -> Option<Progress> {
        let next = || self.iter().find(|todo| !todo.is_done);
        let current = self.iter().find(|todo| todo.is_started).or_else(next);
        (!self.0.is_empty()).then(|| Progress {
            done: self.iter().filter(|todo| todo.is_done).count() as u32,
            total: self.0.len() as u32,
            current: current
                .map(|todo| todo.text.clone())
                .filter(|text| !text.is_empty()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(statuses: &[&str], keeps_text: bool) -> Todos {
        let mut todos = Todos::default();
        for (place, status) in statuses.iter().enumerate() {
            let id = &place.to_string();
            todos.change(
                TodoChange::Added {
                    id,
                    text: id,
                    status,
                },
                keeps_text,
            );
        }
        todos
    }

    fn summary(todos: &Todos) -> (u32, u32, Option<String>) {
        let progress = todos.progress().unwrap();
        (progress.done, progress.total, progress.current)
    }

    #[test]
    fn the_task_in_hand_comes_before_the_next_and_a_cancelled_one_does_not_count() {
        let mut todos = list(&["completed", "pending", "cancelled", "in_progress"], true);
        assert_eq!(summary(&todos), (1, 3, Some("3".into())));
        todos.change(
            TodoChange::Moved {
                id: "3",
                status: "deleted",
            },
            true,
        );
        assert_eq!(summary(&todos), (1, 2, Some("1".into())));
    }

    #[test]
    fn a_list_is_bounded_and_can_be_kept_without_its_words() {
        assert_eq!(summary(&list(&["pending"; 150], false)), (0, 100, None));
    }
}
