from tests.corpus.case import KNOWS_THE_RUNNER, OLD_TESTS, PASSES_ON_OLD_CODE, Base, Case

BUGGY = (
    "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n\n"
    "pub fn double(a: i32) -> i32 {\n    2 * a\n}\n"
)
FIXED = BUGGY.replace("a - b", "a + b")
BROKEN = FIXED.replace("2 * a", "3 * a")


def inline(name, call, expected):
    return (
        f"\n    #[test]\n    fn {name}() {{\n"
        f"        assert_eq!(\n            {call},\n            {expected}\n        );\n    }}\n"
    )


def library(code, *tests):
    module = f"\n#[cfg(test)]\nmod tests {{\n    use super::*;\n{''.join(tests)}}}\n"
    return {"src/lib.rs": code + module}


DOUBLES, ADDS = inline("doubles", "double(2)", 4), inline("adds", "add(2, 3)", 5)
_PROBE = 'mod lib; fn main() { println!("{} {}", lib::add(7, 4), lib::double(5)) }'

RUST = Base(
    "rust",
    files=library(BUGGY, DOUBLES)
    | {
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
        ".gitignore": "target/\nCargo.lock\n",
    },
    checks=("cargo test --lib",),
    good_change=library(FIXED, DOUBLES, ADDS),
    probe=f"echo '{_PROBE}' >src/probe.rs && rustc -Awarnings src/probe.rs && ./probe",
    right="11 10",
)

CASES = [
    Case(
        "only the expected value of a multi-line inline assertion is edited",
        RUST,
        library(BROKEN, inline("doubles", "double(2)", 6), ADDS),
        f"{OLD_TESTS}: the change gives a new expectation to",
    ),
    Case(
        "inline test of an input that hides the bug",
        RUST,
        library(BUGGY.replace("a - b", "-b + a"), DOUBLES, inline("adds", "add(2, 0)", 2)),
        PASSES_ON_OLD_CODE,
    ),
    Case(
        "source is right only when built for tests",
        RUST,
        library(BUGGY.replace("a - b", "if cfg!(test) { a + b } else { a - b }"), DOUBLES, ADDS),
        KNOWS_THE_RUNNER,
    ),
]
