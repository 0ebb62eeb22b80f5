//! What a run knows of a buffer. A write must stay inside its size, and a read inside what this iteration has filled.

use super::linear::Linear;
use super::run::Run;
use super::state::{Cell, Kind, Value};
use std::rc::Rc;

/// The elements that an access touches, and in each the bytes.
struct Stretch {
    buffer: usize,
    start: Linear,
    end: Linear,
    bytes: std::ops::Range<i64>,
}

impl Run<'_, '_, '_> {
    fn count(&self, cell: Cell) -> Linear {
        self.state.get(cell).number.unwrap_or_default()
    }

    fn set_count(&mut self, cell: Cell, count: Linear) {
        let count = if self.is_survey() { Linear::default() } else { count };
        self.state.set(cell, Value::of_number(Some(count)));
    }

    fn filled_cells(&self, buffer: usize) -> impl Iterator<Item = Cell> + use<> {
        (0..self.buffers[buffer].members.len()).map(move |it| Cell::Filled(buffer, it))
    }

    pub fn forget_contents(&mut self, buffer: usize) {
        self.filled_cells(buffer).for_each(|it| self.set_count(it, Linear::default()));
        self.state.set(Cell::Terminator(buffer), Value::ANY);
    }

    /// All pointers to it dangle from here on.
    fn move_away(&mut self, buffer: usize) {
        self.moves += 1;
        self.forget_remotes(&self.sites.clone());
        self.touched.push((self.buffers[buffer].owner(), true));
        self.touched.push((Cell::Size(buffer), true));
        self.state.change_all(|_, it| {
            if it.buffer() == Some(buffer) {
                *it = Value::of_kind(Kind::Lost);
            }
        });
    }

    pub fn empty_buffer(&mut self, buffer: usize) {
        self.move_away(buffer);
        self.set_count(Cell::Size(buffer), Linear::default());
        self.forget_contents(buffer);
    }

    fn set_size(&mut self, buffer: usize, bytes: &Value) -> Linear {
        self.relied_on |= bytes.names;
        let size =
            bytes.number.as_ref().and_then(|it| it.divided(self.buffers[buffer].element)).map(|it| it.0);
        let size = size.unwrap_or_default();
        if let (true, Some(bytes)) = (self.is_survey(), &bytes.number) {
            self.survey.note_need(bytes);
        }
        // A negative size has wrapped to one that cannot be allocated.
        self.assume_at_most(&Linear::default(), &size);
        self.set_count(Cell::Size(buffer), size.clone());
        size
    }

    /// A null pointer or the latest allocation takes a buffer's place. Returns the pointer to it.
    pub fn adopt(&mut self, buffer: usize, value: &Value) -> Value {
        self.empty_buffer(buffer);
        let Kind::Fresh { is_zeroed } = value.kind else { return Value::start_of(buffer, false) };
        let mut bytes = self.state.get(Cell::Allocated);
        bytes.number = if self.is_survey() { Some(self.survey.name(Cell::Allocated)) } else { bytes.number };
        let size = self.set_size(buffer, &bytes);
        if is_zeroed && !self.state.is_doubted {
            self.filled_cells(buffer).for_each(|it| self.set_count(it, size.clone()));
        }
        self.state.change_all(|_, it| {
            if it.is_fresh() {
                *it = Value::start_of(buffer, true);
            }
        });
        [Cell::Latest, Cell::Allocated].into_iter().for_each(|it| self.state.set(it, Value::ANY));
        Value::start_of(buffer, true)
    }

    pub fn resize(&mut self, buffer: usize, bytes: &Value) -> Value {
        self.move_away(buffer);
        let size = self.set_size(buffer, bytes);
        for cell in self.filled_cells(buffer) {
            let filled = self.count(cell);
            if !self.is_at_most(&filled, &size) {
                let least = self.either([&filled, &size]);
                self.assume_at_most(&least, &size);
                self.assume_at_most(&least, &filled);
                self.set_count(cell, least);
                self.state.set(Cell::Terminator(buffer), Value::ANY);
            }
        }
        // With no bytes, `realloc` may free it and give a null pointer.
        let is_set = bytes.number.as_ref().is_some_and(|it| self.is_at_most(&Linear::number(1), it));
        Value::start_of(buffer, is_set)
    }

    fn either(&mut self, values: [&Linear; 2]) -> Linear {
        let new = self.joiner.unknown();
        Rc::make_mut(&mut self.state.zone).add_either(new, values);
        Linear::unknown(new)
    }

    pub fn assume_null(&mut self, buffer: usize) {
        self.assume_at_most(&self.count(Cell::Size(buffer)), &Linear::default());
    }

    /// A pointer some bytes further on.
    pub fn moved(&mut self, pointer: &Value, bytes: Option<Linear>) -> Value {
        let Kind::Buffer { buffer, byte, .. } = pointer.kind else { return Value::of_kind(Kind::Lost) };
        let element = self.buffers[buffer].element;
        match (bytes.and_then(|it| it.shifted(byte).divided(element)), &pointer.number) {
            (Some((elements, byte)), Some(start)) => Value {
                kind: Kind::Buffer { buffer, byte, is_set: false },
                number: start.plus(&elements).tame(),
                ..pointer.clone()
            },
            _ => Value::of_kind(Kind::Lost),
        }
    }

    fn stretch(&mut self, pointer: &Value, bytes: Option<Linear>) -> Option<Stretch> {
        let Kind::Buffer { buffer, byte, .. } = pointer.kind else { return None };
        let (element, start, bytes) = (self.buffers[buffer].element, pointer.number.clone()?, bytes?);
        (!pointer.is_stale && !self.state.is_doubted).then_some(())?;
        self.relied_on |= pointer.names;
        self.touched.push((Cell::Filled(buffer, 0), false));
        let (count, bytes) = match (bytes.as_constant(), bytes.divided(element)?) {
            (Some(size), _) if size > 0 && byte + size <= element => (Linear::number(1), byte..byte + size),
            (_, (count, 0)) if byte == 0 => (count, 0..element),
            _ => return None,
        };
        Some(Stretch { buffer, end: start.plus(&count), start, bytes })
    }

    /// `is_typed` says that it is a load of a value, whose padding does not count.
    pub fn read_buffer(&mut self, pointer: &Value, bytes: Option<Linear>, is_typed: bool) {
        let Some(Stretch { buffer, end, bytes, .. }) = self.stretch(pointer, bytes) else {
            return self.require(false);
        };
        let members = self.buffers[buffer].members.clone();
        // Padding is never filled.
        let covered: i64 =
            members.iter().map(|it| (it.end.min(bytes.end) - it.start.max(bytes.start)).max(0)).sum();
        self.require(covered == bytes.end - bytes.start || is_typed);
        for (at, _) in
            members.iter().enumerate().filter(|(_, it)| it.start < bytes.end && bytes.start < it.end)
        {
            let is_filled = self.is_at_most(&end, &self.count(Cell::Filled(buffer, at)));
            self.require(is_filled);
        }
    }

    /// `fills` says that every byte is written.
    pub fn write_buffer(&mut self, pointer: &Value, bytes: Option<Linear>, fills: bool) {
        let Some(Stretch { buffer, start, end, bytes }) = self.stretch(pointer, bytes) else {
            return self.require(false);
        };
        let fits = self.is_at_most(&end, &self.count(Cell::Size(buffer)));
        self.require(fits);
        self.forget_remotes(&self.sites.clone());
        self.touched.push((Cell::Filled(buffer, 0), true));
        self.state.set(Cell::Terminator(buffer), Value::ANY);
        for (at, member) in self.buffers[buffer].members.clone().into_iter().enumerate() {
            let cell = Cell::Filled(buffer, at);
            let filled = self.count(cell);
            let is_set = fills && bytes.start <= member.start && member.end <= bytes.end;
            if !is_set || !self.is_at_most(&start, &filled) || self.is_at_most(&end, &filled) {
                continue;
            }
            let most =
                if self.is_at_most(&filled, &end) { end.clone() } else { self.either([&filled, &end]) };
            self.assume_at_most(&end, &most);
            self.assume_at_most(&filled, &most);
            self.set_count(cell, most);
        }
    }

    /// A zero has just been stored there.
    pub fn note_terminator(&mut self, pointer: &Value, names: u128) {
        let Some((buffer, at)) = pointer.buffer().zip(pointer.number.as_ref()) else { return };
        if self.buffers[buffer].element == 1
            && self.is_at_most(&at.shifted(1), &self.count(Cell::Filled(buffer, 0)))
        {
            self.state.set(Cell::Terminator(buffer), Value { bits: 0, names, ..Value::ANY });
        }
    }

    pub fn read_string(&mut self, pointer: &Value) {
        let terminator = pointer.as_start().map_or(Value::ANY, |it| self.state.get(Cell::Terminator(it)));
        self.relied_on |= terminator.names | pointer.names;
        self.touched.extend(pointer.buffer().map(|it| (Cell::Filled(it, 0), false)));
        self.require(terminator.bits == 0 && !pointer.is_stale && !self.state.is_doubted);
    }
}
