//! A folder in which a test types commands as a user would.

use std::fs;
use std::path::{Path, PathBuf};

pub struct Sandbox {
    root: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Done {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        let root = tempfile::tempdir().unwrap();
        for folder in ["work", "tmp"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        Sandbox { root }
    }

    /// With copies of these files and folders, named from the root of the repository.
    pub fn with(files: &[&str]) -> Sandbox {
        let sandbox = Sandbox::new();
        for file in files {
            let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
            duct::cmd!("cp", "-R", &file, sandbox.path("")).run().unwrap();
        }
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn files(&self) -> Vec<String> {
        names_in(&self.path(""))
    }

    /// Runs a bash command with the tools on PATH, and checks that it leaves no temporary file.
    pub fn run(&self, command: &str) -> Done {
        let tools = Path::new(env!("CARGO_BIN_EXE_bfca")).parent().unwrap();
        let temporary = self.root.path().join("tmp");
        // A suite that was started in the background would hand an ignored SIGINT down.
        let shell = duct::cmd!("env", "--default-signal", "bash", "-o", "pipefail", "-c", command)
            .dir(self.path(""))
            .env("PATH", format!("{}:{}", tools.display(), std::env::var("PATH").unwrap()))
            .env("TMPDIR", &temporary)
            .env("OMP_NUM_THREADS", "2")
            // Spinning threads crawl when other tests hold the cores.
            .env("OMP_WAIT_POLICY", "passive")
            // The gate then goes by size alone.
            .env("OMP_DYNAMIC", "false")
            // Otherwise PoCL builds a kernel again for each shape of group.
            .env("POCL_WORK_GROUP_SPECIALIZATION", "0")
            .env_remove("CC")
            .env_remove("CFLAGS");
        let output = shell.stdin_null().stdout_capture().stderr_capture().unchecked().run().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let done = Done {
            status: output.status.code().unwrap(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        };
        assert!(!done.stderr.contains("panicked"), "{command}: {}", done.stderr);
        // `atlas` still builds such a program, with the loop sequential, so nothing else would show the fault.
        for said in [&done.stdout, &done.stderr] {
            assert!(!said.contains("speculative version does not compile"), "{command}: {said}");
        }
        assert_eq!(names_in(&temporary), [""; 0], "{command} left temporary files");
        assert!(!self.files().iter().any(|name| name.starts_with('.')), "{command} left {:?}", self.files());
        done
    }

    /// Returns the standard output.
    #[track_caller]
    pub fn succeeds(&self, command: &str) -> String {
        let done = self.run(command);
        assert_eq!(done.status, 0, "{command}\n{}{}", done.stdout, done.stderr);
        done.stdout
    }

    /// Checks for status 1, no output, and these words in the message.
    #[track_caller]
    pub fn fails(&self, command: &str, words: &[&str]) {
        let done = self.run(command);
        assert_eq!((done.status, done.stdout.as_str()), (1, ""), "{command}\n{}", done.stderr);
        assert_has(&done.stderr, words);
    }
}

#[track_caller]
pub fn assert_has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no `{word}` in:\n{text}");
    }
}

/// The newest clang on PATH.
pub fn clang() -> String {
    let mut names = (17..40).rev().map(|version| format!("clang-{version}")).chain(["clang".to_owned()]);
    names
        .find(|name| duct::cmd!(name, "--version").stdout_null().run().is_ok())
        .expect("the tests need clang")
}

/// The compiler for a build under ThreadSanitizer, and the settings to run it with. The sanitizer
/// learns of OpenMP's synchronisation from the Archer library.
pub fn thread_sanitizer() -> (String, String) {
    let archer = duct::cmd!(clang(), "-print-file-name=libarcher.so").read().unwrap();
    let settings = format!("OMP_TOOL_LIBRARIES={archer} TSAN_OPTIONS=ignore_noninstrumented_modules=1");
    (format!("{} -O1 -fsanitize=thread", clang()), settings)
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().display().to_string()).collect();
    names.sort();
    names
}

/// The blocks of one language in a page of the manual.
pub fn blocks_in(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page)).unwrap();
    let blocks = text.split("```").skip(1).step_by(2);
    blocks.filter_map(|it| it.strip_prefix(language)?.strip_prefix('\n')).map(str::to_owned).collect()
}

/// The command that compiles a file of CUDA kernels, and prints the PTX.
pub fn cuda_compiler() -> String {
    let stub = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/cuda_stub.h");
    format!(
        "{} -x cuda -nocudainc -nocudalib --cuda-device-only -include '{stub}' -Werror -O1 -S -o -",
        clang()
    )
}

/// PoCL's own cache is shared by the tests, since a cold build takes about a second for each kernel.
/// The settings for Open MPI let it run as MPICH does.
pub fn on_pocl(command: &str) -> String {
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/kernels");
    format!(
        "export POCL_CACHE_DIR='{cache}/pocl' XDG_CACHE_HOME='{cache}' LOOPRIPPER_STATS=1 \
         OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1; mkdir -p '{cache}'; {command}"
    )
}

/// With the stand-ins for CUDA's driver and for NVRTC, which `tests/support/stand_in/driver.c` explains.
pub fn on_stand_in(command: &str) -> String {
    static BUILT: std::sync::Once = std::sync::Once::new();
    let folder = concat!(env!("CARGO_TARGET_TMPDIR"), "/stand-in");
    BUILT.call_once(|| {
        duct::cmd!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/stand_in/build"), folder)
            .run()
            .unwrap();
    });
    format!(
        "export LD_LIBRARY_PATH='{folder}' CUDA_HOME='{folder}' XDG_CACHE_HOME=$PWD LOOPRIPPER_STATS=1; {command}"
    )
}

/// The values of a field in the lines of `LOOPRIPPER_STATS`.
pub fn stats<'a>(stderr: &'a str, field: &str) -> Vec<&'a str> {
    stderr.split_whitespace().filter_map(|it| it.strip_prefix(field)?.strip_prefix('=')).collect()
}

/// A labelled program without its marks, and the line and the words of each. A mark is a comment that starts
/// with `opening` and ends its line.
pub fn split_marks(path: &Path, opening: &str) -> (String, Vec<(u32, String)>) {
    let mut text = String::new();
    let mut marks = Vec::new();
    for (number, line) in (1..).zip(fs::read_to_string(path).unwrap().lines()) {
        let (code, mark) = line.split_once(opening).unwrap_or((line, ""));
        text += &[code, "\n"].concat();
        if let Some(words) = mark.strip_suffix("*/") {
            marks.push((number, words.trim().to_owned()));
        }
    }
    (text, marks)
}
