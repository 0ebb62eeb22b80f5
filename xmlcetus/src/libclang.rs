//! Loads libclang, and reaches the parts of it that clang-rs does not wrap or wraps only for UTF-8.

use anyhow::{Result, anyhow, bail};
use clang::source::SourceRange;
use clang::{Clang, Entity, Index, Type};
use clang_sys::*;
use ctree::{BinaryOp, UnaryOp};
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

const ADVICE: &str = "install libclang 17 or later (on Debian and Ubuntu: apt install libclang-19-dev), \
                      or set LIBCLANG_PATH to the folder that holds it";

/// Runs `work` on a thread of its own, as libclang is loaded for one thread and trees may be deep.
pub fn with_index<T: Send>(work: impl FnOnce(&Index) -> Result<T> + Send) -> Result<T> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    // The loader panics on a path such as `.` or `/`.
    if let Some(path) =
        std::env::var_os("LIBCLANG_PATH").map(PathBuf::from).filter(|path| path.file_name().is_none())
    {
        bail!("cannot load libclang from LIBCLANG_PATH={}: {ADVICE}", path.display());
    }
    let run = || {
        let clang = Clang::new().map_err(|_| match stage::address_space::shortage() {
            Some(_) => anyhow!(
                "cannot load libclang, which takes some 300 MiB of address space; if it has that, {ADVICE}"
            ),
            None => anyhow!("cannot load libclang: {ADVICE}"),
        })?;
        if !clang_getCursorBinaryOperatorKind::is_loaded() {
            bail!("{} is too old: {ADVICE}", clang::get_version());
        }
        work(&Index::new(&clang, false, false))
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(stage::address_space::stack_bytes())
            .spawn_scoped(scope, run)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// The fields of clang-rs's wrappers, in their order. The crate's version is pinned for this.
struct Wrapper<T> {
    raw: T,
    unit: &'static (),
}

fn cursor(entity: Entity) -> CXCursor {
    // SAFETY: `Entity` has the same field types in the same order, and a test checks that they line up.
    unsafe { std::mem::transmute::<Entity, Wrapper<CXCursor>>(entity) }.raw
}

fn unwrapped(ty: Type) -> Wrapper<CXType> {
    // SAFETY: as in `cursor`.
    unsafe { std::mem::transmute(ty) }
}

fn rewrapped<'tu>(ty: Type<'tu>, change: unsafe fn(CXType) -> CXType) -> Option<Type<'tu>> {
    let Wrapper { raw, unit } = unwrapped(ty);
    // SAFETY: `raw` belongs to a live translation unit.
    let raw = unsafe { change(raw) };
    // SAFETY: the reverse of `unwrapped`, for a type of the same translation unit.
    (raw.kind != CXType_Invalid)
        .then(|| unsafe { std::mem::transmute::<_, Type<'tu>>(Wrapper { raw, unit }) })
}

fn bytes_of(string: CXString) -> Vec<u8> {
    // SAFETY: the string is ours, its bytes end in a NUL, and they are copied before it is freed.
    unsafe {
        let pointer = clang_getCString(string);
        let bytes = if pointer.is_null() { Vec::new() } else { CStr::from_ptr(pointer).to_bytes().to_vec() };
        clang_disposeString(string);
        bytes
    }
}

fn text_of(string: CXString) -> String {
    String::from_utf8_lossy(&bytes_of(string)).into_owned()
}

/// Equal for types that are the same, typedef names and qualifiers included.
pub fn identity(ty: Type) -> usize {
    unwrapped(ty).raw.data[0] as usize
}

pub fn unqualified(ty: Type) -> Type {
    rewrapped(ty, clang_getUnqualifiedType).unwrap_or(ty)
}

/// `T` for `_Atomic(T)`.
pub fn atomic_value(ty: Type) -> Option<Type> {
    (unwrapped(ty).raw.kind == CXType_Atomic).then(|| rewrapped(ty, clang_Type_getValueType))?
}

/// `T` for `T _Complex`, a kind that clang-rs reports as unexposed.
pub fn complex_part(ty: Type) -> Option<Type> {
    (unwrapped(ty).raw.kind == CXType_Complex).then(|| ty.get_element_type())?
}

pub fn name(entity: Entity) -> String {
    // SAFETY: the cursor belongs to a live translation unit.
    text_of(unsafe { clang_getCursorSpelling(cursor(entity)) })
}

pub fn has_initializer(variable: Entity) -> bool {
    // SAFETY: the cursor belongs to a live translation unit.
    unsafe { clang_Cursor_isNull(clang_Cursor_getVarDeclInitializer(cursor(variable))) == 0 }
}

/// The operator as it is spelled: `+`, `=` or `+=`.
pub fn binary_operator(entity: Entity) -> Operator {
    // SAFETY: the cursor belongs to a live translation unit.
    let spelling = text_of(unsafe {
        clang_getBinaryOperatorKindSpelling(clang_getCursorBinaryOperatorKind(cursor(entity)))
    });
    match (spelling.parse(), spelling.strip_suffix('=')) {
        (Ok(op), _) => Operator::Plain(op),
        (_, Some(op)) => Operator::Assign(op.parse().ok()),
        _ => Operator::Unknown,
    }
}

pub enum Operator {
    Plain(BinaryOp),
    Assign(Option<BinaryOp>),
    Unknown,
}

pub fn unary_operator(entity: Entity) -> Option<UnaryOp> {
    use UnaryOp::*;
    // In the order of `CXUnaryOperatorKind`, which starts at 1.
    let all = [
        PostIncrement,
        PostDecrement,
        PreIncrement,
        PreDecrement,
        AddressOf,
        Deref,
        Plus,
        Negate,
        Complement,
        Not,
        Real,
        Imaginary,
        Extension,
    ];
    // SAFETY: the cursor belongs to a live translation unit.
    let kind = unsafe { clang_getCursorUnaryOperatorKind(cursor(entity)) };
    all.get(usize::try_from(kind).ok()?.checked_sub(1)?).copied()
}

/// A declaration as clang prints it, with macros expanded. `whole` adds its body or initializer.
pub fn printed(declaration: Entity, whole: bool) -> String {
    let declaration = cursor(declaration);
    // SAFETY: the cursor belongs to a live translation unit, and the policy is freed after its last use.
    unsafe {
        let policy = clang_getCursorPrintingPolicy(declaration);
        clang_PrintingPolicy_setProperty(policy, CXPrintingPolicy_TerseOutput, u32::from(!whole));
        clang_PrintingPolicy_setProperty(policy, CXPrintingPolicy_SuppressInitializers, u32::from(!whole));
        clang_PrintingPolicy_setProperty(policy, CXPrintingPolicy_AnonymousTagLocations, 0);
        let text = text_of(clang_getCursorPrettyPrinted(declaration, policy));
        clang_PrintingPolicy_dispose(policy);
        text
    }
}

/// The first token of an entity where it is spelled, which may be in a macro's definition.
pub fn first_token(entity: Entity) -> String {
    first_spelling(entity).unwrap_or_default().0
}

/// A number for the place where an entity's first token is spelled.
pub fn spelling_start(entity: Entity) -> Option<u32> {
    first_spelling(entity).map(|(_, place)| place)
}

/// The same for the first token of the body of a macro without arguments.
pub fn body_start(definition: Entity) -> Option<u32> {
    // SAFETY: the cursor belongs to a live translation unit.
    spellings(definition, unsafe { clang_getCursorExtent(cursor(definition)) })
        .get(1)
        .map(|(_, place)| *place)
}

fn first_spelling(entity: Entity) -> Option<(String, u32)> {
    let start = extent(entity).0.0;
    // SAFETY: the location belongs to a live translation unit.
    spellings(entity, unsafe { clang_getRange(start, start) }).into_iter().next()
}

/// The tokens of a macro's definition from its name on, and whether it takes arguments.
pub fn definition_tokens(definition: Entity) -> (Vec<String>, bool) {
    // SAFETY: the cursor belongs to a live translation unit.
    let tokens = spellings(definition, unsafe { clang_getCursorExtent(cursor(definition)) });
    // libclang's own answer is about the name's last definition.
    let takes_arguments = match &tokens[..] {
        [(name, start), (next, at), ..] => next == "(" && at - start == name.len() as u32,
        _ => false,
    };
    (tokens.into_iter().map(|(text, _)| text).collect(), takes_arguments)
}

/// Each token, with a number that counts bytes within its file.
fn spellings(entity: Entity, range: CXSourceRange) -> Vec<(String, u32)> {
    let mut tokens = null_mut();
    let mut count = 0;
    // SAFETY: libclang hands out `count` tokens, which are read before they are freed.
    unsafe {
        let unit = clang_Cursor_getTranslationUnit(cursor(entity));
        clang_tokenize(unit, range, &mut tokens, &mut count);
        let all = (0..count as usize).map(|index| *tokens.add(index));
        let code = all.filter(|token| clang_getTokenKind(*token) != CXToken_Comment);
        let spellings =
            code.map(|token| (text_of(clang_getTokenSpelling(unit, token)), token.int_data[1])).collect();
        clang_disposeTokens(unit, tokens, count);
        spellings
    }
}

/// A place in the preprocessed text. Tokens of one macro expansion have different locations.
/// It must not outlive its translation unit.
#[derive(Clone, Copy)]
pub struct Location(CXSourceLocation);

impl PartialEq for Location {
    fn eq(&self, other: &Location) -> bool {
        self.0.int_data == other.0.int_data
    }
}

impl Eq for Location {}

impl std::hash::Hash for Location {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.0.int_data.hash(hasher);
    }
}

/// A file of a translation unit. It must not outlive that.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct File(CXFile);

pub fn extent(entity: Entity) -> (Location, Location) {
    // SAFETY: the cursor belongs to a live translation unit.
    ends(unsafe { clang_getCursorExtent(cursor(entity)) })
}

pub fn range_ends(range: SourceRange) -> (Location, Location) {
    // SAFETY: as in `cursor`.
    ends(unsafe { std::mem::transmute::<SourceRange, Wrapper<CXSourceRange>>(range) }.raw)
}

fn ends(range: CXSourceRange) -> (Location, Location) {
    // SAFETY: these only copy fields of the range.
    unsafe { (Location(clang_getRangeStart(range)), Location(clang_getRangeEnd(range))) }
}

/// Where a declaration or member access has its name.
pub fn location(entity: Entity) -> Location {
    // SAFETY: the cursor belongs to a live translation unit.
    Location(unsafe { clang_getCursorLocation(cursor(entity)) })
}

/// Each file, once for every time that the preprocessor entered it. The main file is the first.
/// Each comes with the `#include`s that lead there, the innermost first.
pub fn entered_files(root: Entity) -> Vec<(File, Vec<Location>)> {
    extern "C" fn note(file: CXFile, stack: *mut CXSourceLocation, depth: u32, files: CXClientData) {
        // SAFETY: `files` is the vector below, which nothing else touches during the call, and libclang
        // passes `depth` locations.
        unsafe {
            let includes = (0..depth as usize).map(|index| Location(*stack.add(index))).collect();
            (*files.cast::<Vec<(File, Vec<Location>)>>()).push((File(file), includes))
        }
    }
    let mut files: Vec<(File, Vec<Location>)> = Vec::new();
    // SAFETY: the cursor belongs to a live translation unit, and `note` gets the pointer it expects.
    unsafe {
        clang_getInclusions(clang_Cursor_getTranslationUnit(cursor(root)), note, (&raw mut files).cast())
    };
    files
}

type Decompose = unsafe fn(CXSourceLocation, *mut CXFile, *mut u32, *mut u32, *mut u32);

impl Location {
    pub fn is_in_macro(self) -> bool {
        self.0.int_data >> 31 == 1
    }

    /// For a token that a macro made, the start of the outermost macro call.
    pub fn expansion(self) -> Option<(File, u32)> {
        self.decomposed(clang_getExpansionLocation)
    }

    /// Like `expansion`, but for a token of a macro's argument, the place of that token.
    pub fn written(self) -> Option<(File, u32)> {
        self.decomposed(clang_getFileLocation)
    }

    fn decomposed(self, decompose: Decompose) -> Option<(File, u32)> {
        let mut file = null_mut();
        let mut offset = 0;
        // SAFETY: the location belongs to a live translation unit, and libclang skips null results.
        unsafe { decompose(self.0, &mut file, null_mut(), null_mut(), &mut offset) };
        (!file.is_null()).then_some((File(file), offset))
    }
}

impl File {
    pub fn path(self) -> PathBuf {
        // SAFETY: the file belongs to a live translation unit.
        PathBuf::from(OsStr::from_bytes(&bytes_of(unsafe { clang_getFileName(self.0) })))
    }

    /// `root` is the translation unit's entity.
    pub fn is_system_header(self, root: Entity) -> bool {
        // SAFETY: the file and the cursor belong to one live translation unit.
        unsafe {
            let start = clang_getLocationForOffset(clang_Cursor_getTranslationUnit(cursor(root)), self.0, 0);
            clang_Location_isInSystemHeader(start) != 0
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wrappers_line_up_with_clang_rs() {
        let check = |index: &Index| {
            let unit =
                index.parser("a.c").unsaved(&[clang::Unsaved::new("a.c", " _Atomic(long) x;")]).parse()?;
            let variable = *unit.get_entity().get_children().last().unwrap();
            assert_eq!(name(variable), "x");
            assert_eq!(atomic_value(variable.get_type().unwrap()).unwrap().get_display_name(), "long");
            assert_eq!(range_ends(variable.get_range().unwrap()).0.expansion().unwrap().1, 1);
            Ok(())
        };
        with_index(check).unwrap();
    }
}
