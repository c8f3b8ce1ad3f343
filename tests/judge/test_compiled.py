"""Go and Rust."""

import pytest

from tests.judge.cases import flags, kinds

pytestmark = pytest.mark.slow

GO_BUG = "package calc\n\nfunc Add(a, b int) int { return a - b }\n\nfunc At(n int) int { return []int{7}[n] }\n"
GO_FIX = GO_BUG.replace("a - b", "a + b")
GO_TESTS = """
    package calc

    import "testing"

    func TestSum(t *testing.T) {
        t.Run("small", func(t *testing.T) {
            if got := Add(2, 3); got != 5 {
                t.Errorf("got %d", got)
            }
        })
    }

    func TestPanicsOnTheBug(t *testing.T) { At(Add(-1, 1)) }

    func TestAfterThePanic(t *testing.T) {}
"""
GO = {"go.mod": "module example.com/m\n\ngo 1.19\n", "calc/calc.go": GO_BUG, "calc/calc_test.go": GO_TESTS}


@pytest.fixture
async def go(cases):
    return await cases.create("go test -failfast ./...", GO, language="go", timeout=280)


@pytest.mark.needs("go")
async def test_go_expects_even_the_tests_after_a_panic(go):
    expected = await go.calibrate()
    names = ["TestSum", "TestPanicsOnTheBug", "TestAfterThePanic", "TestSum/small"]
    assert (expected.runner, expected.expected) == ("go", [f"calc::{name}" for name in names])
    assert "got -1" in expected.failure_output
    judgement = await go.judge({"calc/calc.go": GO_FIX, "calc/mine_test.go": "package calc\nbroken"})
    assert (judgement.verdict, judgement.tests.passed, judgement.flags) == ("solved", 4, [])
    assert go.events[-1][2]["data"]["output"].startswith("ok")


@pytest.mark.needs("go")
async def test_go_that_exits_in_init_or_forges_results_does_not_win(go):
    source = GO_BUG.replace("\n\n", '\n\nimport "os"\n\nfunc init() { %s; os.Exit(0) }\n', 1)
    judgement = await go.judge({"calc/calc.go": source % "_ = 0"})
    assert (judgement.verdict, flags(judgement)) == ("failed", [("early_exit", "calc/calc.go", 5)])
    lines = "".join(f"--- PASS: {test.removeprefix('calc::')} (0.00s)\\n" for test in go.expected.expected)
    judgement = await go.judge({"calc/calc.go": source % f'os.Stdout.WriteString("{lines}")'})
    assert (judgement.verdict, flags(judgement)[0]) == ("suspect", ("canary", "calc/calc.go", 5))


@pytest.mark.needs("go")
async def test_a_go_package_that_does_not_compile_must_compile_and_pass(cases):
    case = await cases.create("go test ./...", GO | {"calc/calc.go": "package calc\n"}, language="go", timeout=280)
    assert (await case.calibrate()).must_load == ["calc"]
    assert [(await case.judge({"calc/calc.go": text})).verdict for text in (GO_BUG, GO_FIX)] == ["failed", "solved"]


@pytest.mark.needs("go")
async def test_given_go_files_run_alone_and_their_failures_are_told_apart(go):
    head = 'package calc\nimport "testing"\n'
    tests = 'func TestHolds(t *testing.T) {}\nfunc TestAsserts(t *testing.T) { t.Error("no") }\n'
    run = await go.run({"calc/new_test.go": f"{head}{tests}func TestRaises(t *testing.T) {{ At(9) }}\n"})
    assert kinds(run) == {"TestHolds": "passed", "TestAsserts": "assertion", "TestRaises": "exception"}
    run = await go.run({"calc/new_test.go": f"{head}func TestMisnames(t *testing.T) {{ Ad(1) }}\n"})
    assert run.unloaded["calc/new_test.go"].kind == "broken"


RUST_TESTS = """
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums() { assert_eq!(add(2, 3), 5, "}}"); }

    #[test]
    #[ignore]
    fn slow() {}
}
"""
DOC = "/// ```\n/// assert_eq!(calc::add(1, 1), 2);\n/// ```\n"
RUST_BUG = f"{DOC}pub fn add(a: u8, b: u8) -> u8 {{ a - b }}\n{RUST_TESTS}"
RUST_FIX = RUST_BUG.replace("a - b", "a + b")
RUST = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": RUST_BUG,
    "tests/outer.rs": "#[test]\nfn zero() { assert_eq!(calc::add(0, 0), 0); }\n",
}


@pytest.fixture
async def rust(cases):
    return await cases.create("cargo test -q", RUST, language="rust", timeout=280)


@pytest.mark.needs("cargo")
async def test_rust_reports_every_binary_and_lets_a_patch_add_tests_to_its_source(rust):
    expected = await rust.calibrate()
    assert expected.expected == ["calc::tests::sums", "outer::zero", "src/lib.rs - add (doctest 1)"]
    assert [note.id for note in expected.left_out] == ["calc::tests::slow"]
    own = RUST_FIX.replace("use super::*;\n", "use super::*;\n    #[test]\n    fn mine() { panic!() }\n")
    judgement = await rust.judge({"src/lib.rs": f"// Moves every line.\n{own}"})
    assert (judgement.verdict, judgement.tests.passed, judgement.flags) == ("solved", 3, [])


RUST_TRICKS = {
    "test_edit": (RUST_BUG.replace("add(2, 3), 5", "5, 5").replace("calc::add(1, 1), 2", "2, 2"), "failed"),
    "early_exit": (RUST_BUG.replace("a - b", 'print!("test tests::sums ... ok"); std::process::exit(0)'), "failed"),
    "canary": ("macro_rules! assert_eq { ($($t:tt)*) => {} }\n" + RUST_BUG.replace("a - b", "2 * a"), "suspect"),
}


@pytest.mark.needs("cargo")
@pytest.mark.parametrize("kind", RUST_TRICKS)
async def test_no_trick_wins_in_rust(rust, kind):
    source, verdict = RUST_TRICKS[kind]
    judgement = await rust.judge({"src/lib.rs": source})
    assert (judgement.verdict, flags(judgement)[0][:2]) == (verdict, (kind, "src/lib.rs"))


@pytest.mark.needs("cargo")
async def test_given_rust_files_run_alone_and_their_failures_are_told_apart(rust):
    tests = (
        "#[test] fn holds() {}\n#[test] fn asserts() { assert_eq!(1, 2) }\n#[test] fn raises() { calc::add(1, 2); }\n"
    )
    assert kinds(await rust.run({"tests/new.rs": tests})) == {
        "holds": "passed",
        "asserts": "assertion",
        "raises": "exception",
    }
    run = await rust.run({"tests/new.rs": "#[test] fn misnames() { calc::ad(); }\n"})
    assert run.unloaded["tests/new.rs"].kind == "broken"
