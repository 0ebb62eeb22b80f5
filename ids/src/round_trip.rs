//! Printing and parsing any tree gives it back, also as it would be pasted from a paper.

use crate::source::{At, Source};
use crate::tree::*;
use crate::types::{NUMBERS, Type};
use crate::{parse, print};

struct Random(fastrand::Rng);

impl Random {
    fn one(&mut self, words: &str) -> String {
        self.0.choice(words.split(' ').collect::<Vec<_>>()).unwrap().to_owned()
    }

    fn name(&mut self) -> String {
        self.one("a n2 Nmz from to step text by ending iffy _x local c λ of as")
    }

    fn some<T>(&mut self, counts: std::ops::Range<usize>, mut make: impl FnMut(&mut Random) -> T) -> Vec<T> {
        (0..self.0.usize(counts)).map(|_| make(self)).collect()
    }

    fn maybe<T>(&mut self, make: impl FnMut(&mut Random) -> T) -> Option<T> {
        self.some(0..2, make).pop()
    }

    fn phrase<T>(&mut self, mut hole: impl FnMut(&mut Random) -> T) -> Phrase<T> {
        let word = |it: &mut Random| Part::Word(it.one("Sort array work-item and of NOT f 3rd end"));
        let rest =
            self.some(0..4, |it| if it.0.bool() { word(it) } else { Part::Group(it.some(0..3, &mut hole)) });
        Phrase([word(self)].into_iter().chain(rest).collect())
    }

    fn datatype(&mut self, depth: u32) -> Type {
        let inner = |it: &mut Random| Box::new(it.datatype(depth - 1));
        match self.0.u8(0..if depth == 0 { 4 } else { 9 }) {
            0 => Type::Text,
            1 => Type::Named(self.one("point node")),
            2 | 3 => Type::Number(self.0.usize(0..NUMBERS.len())),
            4 => Type::Pointer(inner(self)),
            5 => Type::Function(self.some(0..3, |it| *inner(it)), inner(self)),
            6 => Type::Qualified(self.one("const volatile"), inner(self)),
            7 => Type::Foreign("struct tm".to_owned()),
            _ => Type::Array(inner(self), self.maybe(|it| Box::new(it.expr(depth - 1)))),
        }
    }

    fn expr(&mut self, depth: u32) -> Expr {
        let mut inner = |it: &mut Random| it.expr(depth - 1);
        Expr::new(match self.0.u8(0..if depth == 0 { 7 } else { 23 }) {
            0 => ExprKind::Integer(self.0.u64(..) >> self.0.u32(0..64), self.one("  U L ULL")),
            1 => ExprKind::Real(self.one("0.5 2. .25e-3 1e9 1.5f 0x1p4")),
            2 => ExprKind::Truth(self.0.bool()),
            3 => ExprKind::Text(
                self.some(0..5, |it| it.one("a \" \\ \n é “ // ) 7 \u{1} x(y)")).concat().into_bytes(),
            ),
            4..=6 => ExprKind::Name(self.name()),
            7 | 8 => Expr::unary(&self.one("- + ~ ! * & ++ -- x++ x--"), inner(self)).kind,
            9..=12 => {
                Expr::binary(
                    &self.one("+ - * / % << >> < <= > >= == != & | ^ && || ,"),
                    inner(self),
                    inner(self),
                )
                .kind
            }
            13 => Expr::assign(&self.one(":= += <<= &="), inner(self), inner(self)).kind,
            14 => ExprKind::Choice(Box::new([(); 3].map(|()| inner(self)))),
            15 => ExprKind::Index(Box::new([inner(self), inner(self)])),
            16 => ExprKind::Member(Box::new(Expr::name(&self.name())), self.one(".x ->end")),
            17 => ExprKind::Cast(Box::new(inner(self)), self.datatype(depth - 1)),
            18 => ExprKind::List(self.some(0..3, &mut inner)),
            19 => ExprKind::Apply(self.some(1..3, &mut inner)),
            20 => ExprKind::SizeOfValue(Box::new(inner(self))),
            _ => ExprKind::Call(self.phrase(&mut inner)),
        })
    }

    fn declaration(&mut self) -> Declaration {
        let storage = self
            .0
            .choice([Storage::Plain, Storage::Constant, Storage::Static, Storage::Thread, Storage::Local])
            .unwrap();
        let value =
            if storage == Storage::Constant { Some(self.expr(2)) } else { self.maybe(|it| it.expr(2)) };
        Declaration {
            storage,
            names: self.some(1..3, Random::name),
            ty: Some(self.datatype(2)),
            value,
            at: At::default(),
        }
    }

    fn parameter(&mut self) -> Parameter {
        Parameter { name: self.name(), ty: self.maybe(|it| it.datatype(2)), at: At::default() }
    }

    fn stmt(&mut self, depth: u32) -> Stmt {
        let body = |it: &mut Random| it.some(0..3, |it| it.stmt(depth - 1));
        let value = |it: &mut Random| it.expr(2);
        Stmt::new(match self.0.u8(0..if depth == 0 { 8 } else { 16 }) {
            0 => StmtKind::Comment(self.one("remark END \"")),
            1 => StmtKind::Declare(self.declaration()),
            2 | 3 => StmtKind::Do(self.expr(3)),
            4 => StmtKind::Wait(value(self)),
            5 => StmtKind::Return(self.maybe(value)),
            6 => StmtKind::Break,
            7 => StmtKind::Continue,
            8 | 9 => StmtKind::If(value(self), body(self), body(self)),
            10 => StmtKind::For(
                Box::new(Count {
                    counter: self.parameter(),
                    first: value(self),
                    limit: value(self),
                    step: self.maybe(value),
                }),
                body(self),
            ),
            11 => StmtKind::While(value(self), self.maybe(value), body(self)),
            12 => StmtKind::Repeat(body(self), value(self)),
            13 => StmtKind::Block(body(self)),
            14 => StmtKind::Parallel(None, self.some(1..4, body)),
            _ => StmtKind::Parallel(
                Some(Box::new(Range { index: self.name(), first: value(self), last: value(self) })),
                vec![body(self)],
            ),
        })
    }

    fn item(&mut self) -> Item {
        let at = At::default();
        match self.0.u8(0..8) {
            0 => Item::Comment("remark".to_owned()),
            1 => Item::Declare(self.declaration()),
            2 => Item::Import {
                names: self.some(0..3, Random::name),
                headers: self.some(1..3, |_| "sys/time.h".to_owned()),
                at,
            },
            3 => {
                let fields = self.some(0..3, |it| (it.name(), it.datatype(1), it.maybe(|_| 5)));
                Item::Record(Record { name: self.name(), is_union: self.0.bool(), fields, at })
            }
            _ => {
                let heading = self.phrase(Random::parameter);
                Item::Scheme(Scheme {
                    heading,
                    result: self.maybe(|it| it.datatype(1)),
                    body: self.some(0..4, |it| it.stmt(2)),
                    at,
                })
            }
        }
    }
}

#[test]
fn printing_then_parsing_gives_the_tree_back() {
    for seed in 0..3000 {
        let items = Random(fastrand::Rng::with_seed(seed)).some(1..4, Random::item);
        let text = print::document(&items);
        let pasted = text
            .replace('"', "”")
            .replace(" - ", "\r\n– ")
            .replace("END OF LOOP", "End of\nloop")
            .replace("<=", "≤");
        for text in [&text, &pasted] {
            let source = Source::new("seed", text);
            let read = parse::document(&source.text, 0)
                .unwrap_or_else(|it| panic!("{seed}: {}\n{text}", source.quote(&it)));
            assert!(read == items, "{seed}:\n{text}\nreads as\n{}", print::document(&read));
        }
    }
}
