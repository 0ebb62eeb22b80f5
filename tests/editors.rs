//! `bfca lsp`, with Neovim as its client.

use crate::sandbox::{Sandbox, assert_has};

const PROGRAM: &str = r#"#include <math.h>
#include <stdio.h>
static double a[SIZE];
int main(void) {
    fclose(fopen("ran", "w"));
    for (int i = 0; i < SIZE; i++) /* é😀 */
        a[i] = sin(i);
    for (int i = 1; i < SIZE; i++)
        a[i] = a[i - 1] / 2 + a[i];
    printf("%a\n", a[SIZE - 1]);
}
"#;

fn with_files(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in files {
        sandbox.write(&format!("my project/{name}"), text);
    }
    sandbox
}

/// Returns what the script says.
fn edit(sandbox: &Sandbox, script: &str) -> String {
    sandbox.write("client.lua", include_str!("editors/client.lua"));
    sandbox.write("script.lua", script);
    sandbox.succeeds(
        "mkdir -p home && HOME=$PWD/home XDG_RUNTIME_DIR=$PWD/home timeout 600 nvim --headless -n -u NONE -i NONE \
        --cmd 'set hidden' -c 'luafile client.lua' -c 'lua run(\"script.lua\")' && rm -rf \"$TMPDIR\"/nvim*",
    )
}

#[test]
fn verdicts_stand_beside_their_loops_and_the_program_is_not_run() {
    let sandbox = with_files(&[("a b.c", PROGRAM)]);
    let said = edit(
        &sandbox,
        "start('-DSIZE=200000'); open('a b.c'); say(await_hints('parallel')); say(hover(8))
        local _, fault = ask('hover', { position = 'nowhere' }); say(fault.code)
        vim.fn.append(0, '/* new */'); vim.fn.setline(10, 'a[i] = 0;'); say('edited', hints(), #actions(7))",
    );
    assert_has(
        &said,
        &[
            "6:44 parallel; 8:34 sequential\n",
            "flow dependence on `a`",
            "-32602\n",
            "edited 7:44 parallel 0\n",
        ],
    );
    assert!(!sandbox.path("my project/ran").exists());
}

#[test]
fn times_come_from_the_last_profile_where_the_text_still_fits() {
    for profile in ["bfca -c p.c", "bfca auto p.c -o p --no-restructure"] {
        let quick = "version = 1\n[auto]\nrounds = 0\nmin_speedup = 0\nmeasure_seconds = 0\n";
        let sandbox = with_files(&[("p.c", PROGRAM), ("pipeline.toml", quick)]);
        sandbox.succeeds(&format!("cd 'my project' && {profile} -DSIZE=200000 -lm"));
        sandbox.write("my project/p.c", &format!("\n{}", PROGRAM.replace("/ 2", "/ 3")));
        let said = edit(&sandbox, "start('-DSIZE=200000'); open('p.c'); say(await_hints('parallel'))");
        assert_has(&said, &["7:44 parallel, ", "% of the run; 9:34 sequential\n"]);
    }
}

#[test]
fn the_code_action_makes_the_commands_patch() {
    for line_end in ["\n", "\r\n"] {
        let text = PROGRAM.replace('\n', line_end);
        let sandbox = with_files(&[("p.c", &text)]);
        sandbox.write("by hand/p.c", &text);
        sandbox.succeeds("cd 'by hand' && bfca -c p.c --static -DSIZE=200000 && bfca -x p.xml -p 6 --apply");
        let said = edit(
            &sandbox,
            "start('-DSIZE=200000'); open('p.c'); await_hints('parallel'); say(#actions(9)); apply_action(7)
            vim.cmd('write'); await_hints('left alone'); say(#vim.diagnostic.get(0))",
        );
        assert_eq!(said, "0\n0\n");
        assert_has(&sandbox.read("my project/p.c"), &["#pragma omp parallel"]);
        assert_eq!(sandbox.read("my project/p.c"), sandbox.read("by hand/p.c"));
    }
}

#[test]
fn a_race_is_a_diagnostic_until_it_is_mended_and_a_broken_file_is_survived() {
    let racy = "int a[99];\r\nvoid f(void) {\r\n#pragma omp parallel for\r\n\
        /* 😀é */ for (int i = 1; i < 99; i++)\r\n a[i] = a[i - 1];\r\n}\r\n";
    let sandbox = with_files(&[("p.c", racy)]);
    let said = edit(
        &sandbox,
        "start('-fopenmp'); open('p.c'); local race = await_diagnostic()
        say(vim.fn.getline(race.lnum + 1):sub(race.col + 1, race.end_col), race.message)
        vim.fn.setline(5, 'a[i] = ;'); await('silence', function() return #vim.diagnostic.get(0) == 0 end)
        vim.cmd('write'); say(await_diagnostic().message, '[' .. hints() .. ']')
        vim.fn.setline(5, 'a[i] = i;'); vim.cmd('write'); await_hints('left alone'); say('left', #vim.diagnostic.get(0))",
    );
    assert!(said.starts_with("for (int i = 1; i < 99; i++) this parallel loop has a race"), "{said}");
    assert_has(&said, &["this file is not analysed: ", "p.c:5", "[]\nleft 0\n"]);
}

#[test]
fn a_database_gives_the_flags_and_the_other_files() {
    let entry =
        |file| format!(r#"{{"directory": "..", "file": "{file}", "command": "cc -DSIZE=99999 -c {file}"}}"#);
    let sandbox = with_files(&[
        ("build/compile_commands.json", &format!("[{}, {}]", entry("main.c"), entry("half.c"))),
        ("half.c", "int half(int x) { return x / 2; }\n"),
        (
            "main.c",
            "int half(int), a[SIZE];\nint main(void) {\n    for (int i = 0; i < SIZE; i++) a[i] = half(i);\n    return a[1];\n}\n",
        ),
    ]);
    let said = edit(
        &sandbox,
        "start(); open('half.c'); open('main.c'); await_hints('parallel'); await('an action', function() return actions(3)[1] end)
        open('half.c'); vim.fn.setline(1, 'int half(int x) {'); hints(); open('main.c'); say('edited', #actions(3))
        open('half.c'); vim.cmd('write'); open('main.c'); await_hints('speculative'); say(await_diagnostic().message)",
    );
    assert_has(&said, &["edited 0\n", "analysed without its project", "half.c"]);
}

#[test]
fn the_server_answers_and_ends_while_an_analysis_hangs() {
    let compiler = "#!/bin/sh\ntouch asked\nwhile [ -e hold ]; do sleep 0.1; done\nexec cc \"$@\"\n";
    let sandbox = with_files(&[("p.c", PROGRAM), ("slow-cc", compiler), ("hold", "")]);
    sandbox.succeeds("chmod +x 'my project/slow-cc'");
    let said = edit(
        &sandbox,
        "local function hang() await('the compiler', function() return os.remove('my project/asked') end) end
        start('--cc', './slow-cc', '-DSIZE=9'); open('p.c'); hang(); say('[' .. hints() .. ']', #actions(6))
        os.remove('my project/hold'); await_hints('parallel'); say(lenses())
        os.remove('my project/asked'); vim.fn.writefile({}, 'my project/hold')
        vim.fn.append(0, ''); vim.cmd('write'); hang(); say(hints(), #actions(7))",
    );
    assert_eq!(said, "[] 0\nparallel; sequential\n7:44 parallel; 9:34 sequential 0\n");
}
