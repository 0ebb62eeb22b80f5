//! `atlas`, from its command line.

mod sandbox;

use sandbox::{Sandbox, assert_has, clang};

const TEAM: &str = r#"
#include <omp.h>
#include <stdio.h>
int twice(int);
int main(void) {
    omp_sched_t kind;
    int threads = 0, block;
    #pragma omp parallel reduction(+: threads)
    threads++;
    omp_get_schedule(&kind, &block);
    printf("threads=%d block=%d %d\n", threads, block, twice(N));
    return 0;
}
"#;

const SPECULATIVE: &str = r#"#include <stdio.h>
static unsigned chain[100000];
int main(void) {
    int i;
    #pragma omp parallel for default(none) private(i) \
        speculative(chain)
    for (i = 1; i < 100000; i++)
        chain[i] = chain[i - 1] * 3 + i;
    printf("%u %s:%d\n", chain[99999], __FILE__, __LINE__);
    return 0;
}
"#;

#[test]
fn threads_and_block_are_defaults_that_the_environment_overrides() {
    let sandbox = Sandbox::new();
    sandbox.write("team.c", TEAM);
    sandbox.write("twice.c", "int twice(int n) { return 2 * n; }\n");
    sandbox.succeeds("CFLAGS=-DN=21 atlas -threads 3 -block 100 -c team.c -c twice.c -e team -O1 -Wall");
    assert_eq!(sandbox.succeeds("env -u OMP_NUM_THREADS -u OMP_SCHEDULE ./team"), "threads=3 block=100 42\n");
    assert_eq!(sandbox.succeeds("OMP_NUM_THREADS=5 OMP_SCHEDULE=static,7 ./team"), "threads=5 block=7 42\n");
}

#[test]
fn a_speculative_loop_gives_the_sequential_result() {
    let sandbox = Sandbox::new();
    sandbox.write("chain.c", SPECULATIVE);
    let expected = sandbox.succeeds("cc -w chain.c -o plain && ./plain");
    for compiler in ["gcc".to_owned(), clang()] {
        let done = sandbox
            .run(&format!("CC={compiler} atlas -c chain.c -e chain -Werror && OMP_NUM_THREADS=4 ./chain"));
        assert_eq!(done.stdout, expected, "{}", done.stderr);
        assert_has(&done.stderr, &["chain.c:5: warning:", "sequentially"]);
    }
}

#[test]
fn a_failed_build_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.c", "int main(void) { return missing; }\n");
    sandbox.write("program", "the earlier build");
    sandbox.fails("atlas -c broken.c -e program", &["broken.c:1", "missing"]);
    sandbox.fails("atlas -c absent.c -e program", &["cannot read absent.c"]);
    sandbox.fails("atlas -c broken.c -e ./broken.c", &["is an input"]);
    sandbox.fails("atlas -c broken.c -e program --cc no-such-compiler", &["cannot run `no-such-compiler`"]);
    assert_eq!(sandbox.run("atlas -threads 0 -c broken.c -e program").status, 2);
    assert_eq!(sandbox.files(), ["broken.c", "program"]);
    assert_eq!(sandbox.read("program"), "the earlier build");
}
