//! The constructor of schemes. Every change is checked before it is made, so the scheme is always valid.

mod offers;
mod outline;
mod view;

use crate::source::Located;
use crate::tree::Item;
use crate::{Program, Settings, Source, Target, check, generate, print};
use anyhow::{Result, bail};
use offers::Offer;
use outline::{Place, Row};
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Add,
    Edit,
    Open,
    Save,
}

enum Mode {
    Tree,
    /// With what has been typed to narrow the list, and the selected one of those left.
    Choose(String, usize),
    /// With the cursor's place in the text.
    Type(Purpose, Vec<char>, usize),
}

struct Designer {
    program: Program,
    operators: Vec<PathBuf>,
    path: Option<PathBuf>,
    saved: Vec<Item>,
    undo: Vec<(Vec<Item>, usize)>,
    redo: Vec<(Vec<Item>, usize)>,
    /// The text of what was deleted last.
    cut: Option<String>,
    rows: Vec<Row>,
    selected: usize,
    offers: Vec<Offer>,
    mode: Mode,
    target: Target,
    code: String,
    /// How far the scheme and the code are scrolled.
    scroll: [u16; 2],
    message: String,
    /// The key that was refused because of what it would lose, and that does it if pressed again.
    warned: Option<KeyCode>,
}

fn load(path: Option<&Path>, operators: &[PathBuf]) -> Result<Program> {
    let program = match path.filter(|it| it.exists()) {
        Some(path) => Program::read(&[path.to_owned()], operators)?,
        None => Program::of(vec![Source::new("", "\"main\" ====")], operators)?,
    };
    check::check(&program.items, &program.database).map_err(|it| program.quote(it))?;
    Ok(program)
}

pub fn run(path: Option<&Path>, operators: &[PathBuf]) -> Result<()> {
    let mut designer = Designer::new(load(path, operators)?, path, operators);
    if !std::io::stdout().is_terminal() || !std::io::stdin().is_terminal() {
        bail!("`ids design` needs a terminal");
    }
    let mut terminal = ratatui::try_init()?;
    let mut interact = || loop {
        terminal.draw(|frame| view::draw(frame, &designer))?;
        if let Event::Key(key) = event::read()?
            && key.kind != KeyEventKind::Release
            && !designer.press(key)
        {
            return Ok(());
        }
    };
    let outcome = interact();
    ratatui::restore();
    outcome
}

impl Designer {
    fn new(program: Program, path: Option<&Path>, operators: &[PathBuf]) -> Designer {
        let mut designer = Designer {
            saved: program.items.clone(),
            program,
            operators: operators.to_vec(),
            path: path.map(Path::to_owned),
            undo: Vec::new(),
            redo: Vec::new(),
            cut: None,
            rows: Vec::new(),
            selected: 1,
            offers: Vec::new(),
            mode: Mode::Tree,
            target: Target::C,
            code: String::new(),
            scroll: [0; 2],
            message: String::new(),
            warned: None,
        };
        designer.refresh();
        designer
    }

    fn place(&self) -> Place {
        self.rows[self.selected].place.clone()
    }

    fn is_changed(&self) -> bool {
        self.saved != self.program.items
    }

    fn refresh(&mut self) {
        let Program { items, database, .. } = &self.program;
        self.rows = outline::rows(items);
        let generated = generate::generate(items, database, &[], &Settings::new(self.target));
        self.code = generated.map_or_else(|fault| fault.message, |it| it.text);
        // The support code comes first in C and C++, and is the least interesting.
        self.scroll[1] =
            self.code.lines().position(|it| it.ends_with("diagnostic pop")).map_or(0, |at| at as u16 + 2);
        self.select(self.selected);
    }

    fn select(&mut self, row: usize) {
        self.selected = row.min(self.rows.len() - 1);
        self.scroll[0] = self.selected.saturating_sub(8) as u16;
        self.offers = offers::offers(&self.program.items, &self.program.database, &self.place());
    }

    fn matching(&self, filter: &str) -> Vec<&Offer> {
        let mut found = Vec::from_iter(
            self.offers.iter().filter(|it| it.label.to_lowercase().contains(&filter.to_lowercase())),
        );
        found.sort_by_key(|it| {
            !it.label.trim_start_matches('"').to_lowercase().starts_with(&filter.to_lowercase())
        });
        found
    }

    /// Makes the change only if the scheme is valid afterwards.
    fn change(&mut self, edit: impl FnOnce(&mut Vec<Item>) -> Located<()>) -> bool {
        let mut items = self.program.items.clone();
        let lists_operators = |items: &[Item]| {
            Vec::from_iter(items.iter().filter(|it| matches!(it, Item::Operators(..))).cloned())
        };
        match edit(&mut items).and_then(|()| check::check(&items, &self.program.database)) {
            Err(fault) => self.message = format!("Not done: {}", fault.message),
            Ok(_) if lists_operators(&items) != lists_operators(&self.program.items) => {
                self.message =
                    "Not done: OPERATORS lines are changed in the file, before it is opened".to_owned();
            }
            Ok(_) => {
                self.undo.push((std::mem::replace(&mut self.program.items, items), self.selected));
                self.redo.clear();
                self.refresh();
                return true;
            }
        }
        false
    }

    fn add(&mut self, text: &str) -> bool {
        let place = self.place();
        let is_done = self.change(|items| outline::insert(items, &place, text));
        self.select(self.selected + usize::from(is_done));
        is_done
    }

    fn ask(&mut self, purpose: Purpose, text: &str) {
        self.mode = Mode::Type(purpose, text.chars().collect(), text.chars().count());
    }

    /// Returns false to quit.
    fn press(&mut self, key: KeyEvent) -> bool {
        self.message.clear();
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        let mode = std::mem::replace(&mut self.mode, Mode::Tree);
        let is_repeated = self.warned.take() == Some(key.code);
        match (mode, key.code) {
            (Mode::Tree, KeyCode::Char('q' | 'o')) | (_, KeyCode::Char('c'))
                if (is_control || key.code != KeyCode::Char('c')) && self.is_changed() && !is_repeated =>
            {
                self.warned = Some(key.code);
                self.message = "There are unsaved changes. Press it again to lose them.".to_owned();
            }
            (_, KeyCode::Char('c')) if is_control => return false,
            (Mode::Tree, KeyCode::Char('q')) => return false,
            (_, KeyCode::Esc) => {}
            (Mode::Tree, code) => self.command(code),
            (Mode::Choose(filter, at), code) => self.choose(filter, at, code),
            (Mode::Type(purpose, _, _), KeyCode::Char('u')) if is_control => self.ask(purpose, ""),
            (Mode::Type(purpose, text, at), code) => self.edit_line(purpose, text, at, code, is_repeated),
        }
        true
    }

    /// Acts on a key that is pressed in the tree.
    fn command(&mut self, code: KeyCode) {
        let place = self.place();
        match code {
            KeyCode::Up | KeyCode::Char('k') => self.select(self.selected.saturating_sub(1)),
            KeyCode::Down | KeyCode::Char('j') => self.select(self.selected + 1),
            KeyCode::Home => self.select(0),
            KeyCode::End => self.select(usize::MAX),
            KeyCode::PageUp => self.scroll[1] = self.scroll[1].saturating_sub(10),
            KeyCode::PageDown => self.scroll[1] = self.scroll[1].saturating_add(10),
            KeyCode::Char('a') | KeyCode::Enter | KeyCode::Tab => self.mode = Mode::Choose(String::new(), 0),
            KeyCode::Char('e') => {
                if let Some(text) = outline::editable(&self.program.items, &place) {
                    self.ask(Purpose::Edit, &text);
                }
            }
            KeyCode::Char('d') | KeyCode::Delete => {
                let mut rest = self.program.items.clone();
                if let Some(text) = outline::remove(&mut rest, &place)
                    && self.change(|items| {
                        *items = rest;
                        Ok(())
                    })
                {
                    self.cut = Some(text);
                }
            }
            KeyCode::Char('p') => {
                if let Some(text) = self.cut.clone() {
                    _ = self.add(&text);
                }
            }
            KeyCode::Char(letter @ ('u' | 'r')) => {
                let (from, to) = if letter == 'u' {
                    (&mut self.undo, &mut self.redo)
                } else {
                    (&mut self.redo, &mut self.undo)
                };
                if let Some((items, selected)) = from.pop() {
                    to.push((
                        std::mem::replace(&mut self.program.items, items),
                        std::mem::replace(&mut self.selected, selected),
                    ));
                    self.refresh();
                }
            }
            KeyCode::Char('t') => {
                self.target = Target::ALL[(self.target as usize + 1) % Target::ALL.len()];
                self.refresh();
            }
            KeyCode::Char('s') => self.ask(
                Purpose::Save,
                &self.path.as_ref().map(|it| it.display().to_string()).unwrap_or_default(),
            ),
            KeyCode::Char('o') => self.ask(Purpose::Open, ""),
            _ => {}
        }
    }

    fn choose(&mut self, mut filter: String, mut at: usize, code: KeyCode) {
        match (code, self.matching(&filter).get(at).map(|it| it.text.clone())) {
            (KeyCode::Enter, Some(text)) => return self.ask(Purpose::Add, &text),
            (KeyCode::Up, _) => at = at.saturating_sub(1),
            (KeyCode::Down, _) => at += 1,
            (KeyCode::Backspace, _) => drop(filter.pop()),
            (KeyCode::Char(letter), _) => (filter, at) = (format!("{filter}{letter}"), 0),
            _ => {}
        }
        at = at.min(self.matching(&filter).len().saturating_sub(1));
        self.mode = Mode::Choose(filter, at);
    }

    fn edit_line(
        &mut self,
        purpose: Purpose,
        mut text: Vec<char>,
        mut at: usize,
        code: KeyCode,
        is_repeated: bool,
    ) {
        match code {
            KeyCode::Enter if self.accept(purpose, &String::from_iter(&text), is_repeated) => return,
            KeyCode::Left => at = at.saturating_sub(1),
            KeyCode::Right => at = text.len().min(at + 1),
            KeyCode::Home => at = 0,
            KeyCode::End => at = text.len(),
            KeyCode::Delete if at < text.len() => drop(text.remove(at)),
            KeyCode::Backspace if at > 0 => {
                at -= 1;
                text.remove(at);
            }
            KeyCode::Char(letter) => {
                text.insert(at, letter);
                at += 1;
            }
            _ => {}
        }
        self.mode = Mode::Type(purpose, text, at);
    }

    fn accept(&mut self, purpose: Purpose, text: &str, is_repeated: bool) -> bool {
        let place = self.place();
        let path = Path::new(text);
        let outcome = match purpose {
            Purpose::Add => return self.add(text),
            Purpose::Edit => return self.change(|items| outline::replace(items, &place, text)),
            Purpose::Open if !path.is_file() => Err(anyhow::anyhow!("there is no file {text}")),
            Purpose::Open => load(Some(path), &self.operators)
                .map(|it| *self = Designer::new(it, Some(path), &self.operators.clone())),
            Purpose::Save if path.exists() && self.path.as_deref() != Some(path) && !is_repeated => {
                self.warned = Some(KeyCode::Enter);
                Err(anyhow::anyhow!("{text} exists. Press Enter again to replace it."))
            }
            Purpose::Save => {
                stage::write_whole(path, print::document(&self.program.items).as_bytes()).map(|()| {
                    self.saved = self.program.items.clone();
                    self.path = Some(path.to_owned());
                    self.message = format!("Saved {text}.");
                })
            }
        };
        outcome
            .map_err(|error| {
                self.message = format!("Not done: {}", error.to_string().lines().next().unwrap_or_default())
            })
            .is_ok()
    }
}
