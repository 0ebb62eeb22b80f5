//! Draws the constructor: the tree and the constructs above, the scheme and its code below.

use super::{Designer, Mode, Purpose};
use crate::print;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::widgets::{Block, List, ListState, Paragraph};

/// Draws the four panes, and the two lines under them.
pub fn draw(frame: &mut Frame, designer: &Designer) {
    let [top, bottom, line, status] = Layout::vertical([
        Constraint::Fill(1),
        Constraint::Fill(1),
        Constraint::Length(1),
        Constraint::Length(1),
    ])
    .areas(frame.area());
    let halves = |area| Layout::horizontal([Constraint::Fill(1); 2]).areas(area);
    let [tree, constructs] = halves(top);
    let [scheme, code] = halves(bottom);

    let name = designer.path.as_ref().map_or("new".to_owned(), |it| it.display().to_string());
    let title = format!("Algorithm: {name}{}", if designer.is_changed() { " (changed)" } else { "" });
    let rows = designer.rows.iter().map(|it| format!("{}{}", "│ ".repeat(it.depth), it.text));
    list(frame, tree, &title, rows.collect(), Some(designer.selected));

    let (filter, chosen) =
        if let Mode::Choose(filter, at) = &designer.mode { (filter.as_str(), Some(*at)) } else { ("", None) };
    let labels = designer.matching(filter).into_iter().map(|it| it.label.clone());
    list(frame, constructs, "Valid before the selected line", labels.collect(), chosen);

    let texts = [print::document(&designer.program.items), designer.code.clone()];
    let titles = ["Scheme".to_owned(), format!("Code: {}", designer.target.name())];
    for (((text, title), area), scroll) in
        texts.into_iter().zip(titles).zip([scheme, code]).zip(designer.scroll)
    {
        frame.render_widget(
            Paragraph::new(text).scroll((scroll, 0)).block(Block::bordered().title(title)),
            area,
        );
    }

    prompt(frame, designer, line, status);
}

/// What is being typed, and under it a message or the keys that apply.
fn prompt(frame: &mut Frame, designer: &Designer, line: Rect, status: Rect) {
    let (label, text, cursor, keys) = match &designer.mode {
        Mode::Tree => (
            "",
            String::new(),
            None,
            "a add  e edit  d delete  p paste  u undo  r redo  t target  s save  o open  q quit",
        ),
        Mode::Choose(filter, _) => {
            ("Find: ", filter.clone(), Some(filter.chars().count()), "type to narrow  Enter choose  Esc back")
        }
        Mode::Type(purpose, text, at) => {
            let label = match purpose {
                Purpose::Add => "Add: ",
                Purpose::Edit => "Edit: ",
                Purpose::Open => "Open: ",
                Purpose::Save => "Save as: ",
            };
            (label, String::from_iter(text), Some(*at), "Enter accept  Ctrl-U clear  Esc back")
        }
    };
    let column = cursor.map(|at| (label.len() + at) as u16);
    let hidden = column.unwrap_or(0).saturating_sub(line.width.saturating_sub(1));
    frame.render_widget(Paragraph::new(format!("{label}{text}")).scroll((0, hidden)), line);
    if let Some(it) = column {
        frame.set_cursor_position((line.x + it - hidden, line.y));
    }
    frame.render_widget(
        if designer.message.is_empty() { keys.dim() } else { designer.message.as_str().bold() },
        status,
    );
}

fn list(frame: &mut Frame, area: Rect, title: &str, lines: Vec<String>, selected: Option<usize>) {
    let list = List::new(lines)
        .block(Block::bordered().title(title))
        .highlight_style(Style::new().reversed())
        .scroll_padding(2);
    frame.render_stateful_widget(list, area, &mut ListState::default().with_selected(selected));
}
