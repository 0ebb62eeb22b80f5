//! Scenes: the statements and calls that a trace runs through, as a tree. They tell which statement of the loop or of
//! a callee makes each access, for an analysis that takes an iteration apart.

use super::machine::{Machine, Value};
use super::{PathId, Poly};
use crate::whole::ObjectId;
use ctree::Node;

/// One statement or call. A callee has scenes for each call of it.
#[derive(Clone, Debug)]
pub struct Scene<'p> {
    /// `None` for the loop's body, and for the calls in its header.
    pub parent: Option<usize>,
    pub node: Node<'p>,
    pub unit: usize,
    /// The function whose text it is. `None` for the loop's own.
    pub function: Option<ObjectId>,
    /// The number of calls that lead to it.
    pub depth: usize,
    /// The scenes after it, up to this one, are inside it.
    pub end: usize,
    /// How often it runs in one iteration, at a guess.
    pub frequency: f64,
    pub work_before: f64,
    /// With that of the scenes inside it.
    pub work: f64,
    pub path: PathId,
    /// For a call, the values of its arguments.
    pub arguments: Vec<Option<Poly>>,
}

/// Where in the tree an access or a side effect is, and its place among all the others.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub scene: Option<usize>,
    pub time: usize,
}

impl<'p> Machine<'_, 'p> {
    pub(super) fn in_scene<T>(&mut self, node: Node<'p>, run: impl FnOnce(&mut Self) -> T) -> T {
        if !self.keeps_scenes || !self.is_recording {
            return run(self);
        }
        let own = self.trace.scenes.len();
        let parent = self.moment.scene.replace(own);
        let chain = &self.frame().chain;
        let scene = Scene {
            parent,
            node,
            unit: self.frame().unit,
            function: chain.last().copied(),
            depth: chain.len(),
            end: own,
            frequency: self.frequency,
            work_before: self.trace.total_work,
            work: 0.0,
            path: self.state.path,
            arguments: Vec::new(),
        };
        self.trace.scenes.push(scene);
        let result = run(self);
        self.moment.scene = parent;
        let end = self.trace.scenes.len();
        let scene = &mut self.trace.scenes[own];
        (scene.end, scene.work) = (end, self.trace.total_work - scene.work_before);
        result
    }

    /// Adds them to the scene of the call that is being made.
    pub(super) fn note_arguments(&mut self, values: &[Value]) {
        if let Some(scene) = self.moment.scene.filter(|_| self.keeps_scenes && self.is_recording) {
            let number = |value: &Value| if let Value::Scalar(it) = value { Some(it.clone()) } else { None };
            self.trace.scenes[scene].arguments = values.iter().map(number).collect();
        }
    }

    pub(super) fn next_moment(&mut self) -> Moment {
        self.moment.time += 1;
        self.moment
    }
}
