//! The dialect of C that a unit's flags and attributes ask for.

use crate::syntax::any_stmt;
use crate::{ClaimKind, Directive, Node, Stmt, StmtKind};
use crate::{Unit, lex};

impl Unit {
    pub fn has_openmp(&self) -> bool {
        self.flags.iter().any(|flag| flag == "-fopenmp" || flag.starts_with("-fopenmp="))
    }

    /// Whether a pragma of the user's is an OpenMP directive that this build carries out.
    pub fn obeys_directive(&self, text: &str) -> bool {
        if !text.starts_with("omp") || self.has_openmp() {
            return text.starts_with("omp");
        }
        let words = Directive::parse(text);
        let is_vector = ["simd", "declare", "scan", "loop"].iter().any(|word| words.has(word));
        is_vector && self.has_flag("-fopenmp-simd") || words.has("speculative") || words.has("threadprivate")
    }

    /// The same for a statement. What an earlier rewriting has claimed is always built with OpenMP.
    pub fn runs_openmp(&self, stmt: &Stmt) -> bool {
        let is_directive =
            |it: &Stmt| matches!(&it.kind, StmtKind::Pragma { text, .. } if text.starts_with("omp"));
        match &stmt.kind {
            StmtKind::Pragma { text, .. } => self.obeys_directive(text),
            StmtKind::Claim(claim) => {
                claim.kind != ClaimKind::Skip && any_stmt(Node::Stmt(&claim.body), is_directive)
            }
            _ => false,
        }
    }

    pub fn wraps_signed_arithmetic(&self) -> bool {
        self.has_flag("-fwrapv") || self.has_flag("-fno-strict-overflow")
    }

    /// `long` has the same size.
    pub fn pointer_bytes(&self) -> u32 {
        if self.has_narrow_pointers || self.has_flag("-m32") { 4 } else { 8 }
    }

    pub fn is_c89(&self) -> bool {
        let standard = self.flags.iter().rfind(|flag| *flag == "-ansi" || flag.starts_with("-std="));
        standard.is_some_and(|flag| ["-ansi", "89", "90", "199409"].iter().any(|end| flag.ends_with(end)))
    }

    pub fn is_pedantic_c89(&self) -> bool {
        self.is_c89() && self.flags.iter().any(|it| it.contains("pedantic"))
    }

    /// The flag that brings in the x87, whose results depend on which values stay in its registers.
    pub fn extra_precision_flag(&self) -> Option<&str> {
        let last = |is_it: fn(&str) -> bool| self.flags.iter().map(String::as_str).rfind(|flag| is_it(flag));
        let unit = last(|flag| flag.starts_with("-mfpmath=")).or(last(|flag| flag == "-m32"));
        last(|flag| matches!(flag, "-mno-sse" | "-mno-sse2")).or(unit.filter(|flag| *flag != "-mfpmath=sse"))
    }

    /// A flag of gcc's that changes types or values, or may, and that libclang does not follow.
    pub fn unfollowed_flag(&self) -> Option<&str> {
        let starts = [
            "-fsingle-precision-constant",
            "-funsigned-bitfields",
            "-fno-signed-bitfields",
            "-fsso-struct=big",
            "-fexec-charset=",
            "-fwide-exec-charset=",
            "-Wp,",
            "-Xpreprocessor",
            "-undef",
            "-traditional",
            "--",
        ];
        let is_followed = |flag: &str| {
            flag.eq_ignore_ascii_case("-fexec-charset=UTF-8")
                || flag == "--sysroot"
                || flag.starts_with("--target=")
        };
        let mut flags = self.flags.iter().map(String::as_str);
        flags.find(|flag| starts.iter().any(|start| flag.starts_with(start)) && !is_followed(flag))
    }

    /// libclang drops that attribute, so only the text shows it. A function may have the same name.
    pub fn may_have_optimize_attribute(&self) -> bool {
        let is_own_name = self.symbols.iter().any(|(_, it)| it.name == "optimize");
        let has_one = |text: &[u8]| {
            let tokens = lex::tokens(text).filter(|it| it.kind != lex::TokenKind::Comment);
            let words = tokens.flat_map(|it| it.directive_tokens().chain(it.is_code().then_some(it)));
            let mut last: [&[u8]; 4] = Default::default();
            words.map(|it| it.text).any(|word| {
                last = [last[1], last[2], last[3], word];
                match last {
                    [_, _, b"__optimize__", b"("] | [b"(", b"(", b"optimize", b"("] => true,
                    [_, b"optimize", b"(", first] => !is_own_name || first.starts_with(b"\""),
                    _ => false,
                }
            })
        };
        let texts = self.files.iter().map(|(_, file)| file.text());
        let mentions = |text: &&[u8]| text.windows(8).any(|it| it == b"optimize");
        texts.chain(self.flags.iter().map(String::as_bytes)).filter(mentions).any(has_one)
    }
}
