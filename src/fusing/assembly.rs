//! The floating-point instructions that a compiler has made of each line.

use regex::Regex;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

/// For x86-64 and AArch64.
static INSTRUCTION: LazyLock<Regex> = LazyLock::new(|| {
    let fused = r"vfn?m(?:add|sub)\w*|fn?m(?:add|sub|la|ls|ad|sb)";
    let pattern =
        format!(r"^(?:({fused})|(v?add[sp][sd]|fadd[apv]?)|(v?sub[sp][sd]|fsubr?)|(v?mul[sp][sd]|fn?mul))$");
    Regex::new(&pattern).expect("the pattern is valid")
});
/// A file, and a line's number.
pub type Line = (PathBuf, u32);

#[derive(Clone, Debug, Default)]
pub struct Instructions {
    /// The lanes of each fused instruction.
    fused: Vec<u32>,
    /// And of each plain product.
    products: Vec<u32>,
    /// And of each plain sum or difference.
    sums: Vec<u32>,
    pub adds: bool,
    pub subtracts: bool,
}

impl Instructions {
    pub fn fuses(&self) -> bool {
        !self.fused.is_empty()
    }

    pub fn multiplies(&self) -> bool {
        !self.products.is_empty()
    }

    pub fn append(&mut self, other: &Instructions) {
        self.fused.extend(&other.fused);
        self.sums.extend(&other.sums);
    }

    /// Whether each version of the code has so many fused sums for so many plain ones.
    pub fn has_ratio(&self, fused: usize, plain: usize) -> bool {
        let count = |all: &[u32], lanes: &u32| all.iter().filter(|it| *it == lanes).count();
        let mut widths = self.fused.iter().chain(&self.sums);
        self.fuses() && widths.all(|it| count(&self.fused, it) * plain == count(&self.sums, it) * fused)
    }

    /// The lanes of the narrowest vector, if the fused terms after it are written out. A loop could take any number.
    pub fn lanes_of_remainder(&self) -> Option<u32> {
        let least = self.products.iter().copied().filter(|lanes| *lanes > 1).min()?;
        (least > 2 && self.fused.len() as u32 == least - 1).then_some(least)
    }

    /// Where a line has fused and plain sums, which terms get which depends on the width of its vectors.
    pub fn rounds_like(&self, other: &Instructions) -> bool {
        let kinds = |it: &Instructions| (it.fuses(), it.adds, it.subtracts, it.lanes_before_remainder());
        !self.fuses() && !other.fuses() || kinds(self) == kinds(other)
    }

    /// The lanes of the widest vectors, if all are unfused, and there are no more fused instructions than it takes
    /// to finish a sum after the narrowest.
    pub fn lanes_before_remainder(&self) -> Option<u32> {
        let vectors = self.products.iter().copied().filter(|lanes| *lanes > 1);
        let is_remainder = self.fused.iter().all(|lanes| *lanes == 1)
            && (self.fused.len() as u32) < vectors.clone().min()?;
        if is_remainder { vectors.max() } else { None }
    }
}

/// Of an x86-64 instruction. Others count as scalar.
fn lanes(mnemonic: &str, line: &str) -> u32 {
    let registers = [("zmm", 64), ("ymm", 32), ("xmm", 16)];
    let bytes = registers.into_iter().find(|(name, _)| line.contains(name)).map_or(0, |(_, bytes)| bytes);
    match mnemonic {
        _ if mnemonic.ends_with("pd") => bytes / 8,
        _ if mnemonic.ends_with("ps") => bytes / 4,
        _ => 1,
    }
}

/// Notes each instruction under the line of the last `.loc` directive.
pub fn read(assembly: &str, found: &mut BTreeMap<Line, Instructions>) {
    let mut files = BTreeMap::new();
    let mut place = None;
    for line in assembly.lines() {
        let mut words = line.split_whitespace();
        match words.next().unwrap_or_default() {
            ".file" => {
                // A name, or a folder and a name.
                let path = PathBuf::from_iter(line.split('"').skip(1).step_by(2).map(unescaped));
                files.insert(words.next(), path.canonicalize().unwrap_or(path));
            }
            ".loc" => {
                place = files.get(&words.next()).cloned().zip(words.next().and_then(|it| it.parse().ok()))
            }
            mnemonic => {
                let Some((kind, place)) = INSTRUCTION.captures(mnemonic).zip(place.clone()) else { continue };
                let instructions = found.entry(place).or_default();
                instructions.fused.extend(kind.get(1).map(|_| lanes(mnemonic, line)));
                instructions.products.extend(kind.get(4).map(|_| lanes(mnemonic, line)));
                instructions.sums.extend(kind.get(2).or(kind.get(3)).map(|_| lanes(mnemonic, line)));
                instructions.adds |= kind.get(2).is_some();
                instructions.subtracts |= kind.get(3).is_some();
            }
        }
    }
}

/// A compiler writes the bytes beyond ASCII in octal.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('\\');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece[3..].bytes())),
            None => bytes.extend(piece.bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
