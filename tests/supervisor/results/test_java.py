from tests.supervisor.results.rig import Rig, outcomes, red
from tests.toolchains.registry import DEBIANS_MAVEN_REPO
from tests.toolchains.samples import maven

TESTS = """package calc;
import org.junit.*;
public class CalcTest {
  @Test public void adds() { Assert.assertEquals(5, Calc.add(2, 3)); }
  @Test public void addsNothing() { Assert.assertEquals(2, Calc.add(2, 0)); }
  @Test public void raises() { throw new IllegalStateException("closed"); }
  @Test @Ignore public void later() {}
}
"""
TEST_FILE = "src/test/java/calc/CalcTest.java"
SOURCES = {
    "src/main/java/calc/Calc.java": (
        "package calc; class Calc { static int add(int a, int b) { return a - b; } }"
    ),
    TEST_FILE: TESTS,
}
STALE = '<testsuite><testcase classname="Old" name="stale"><failure/></testcase></testsuite>'


def test_maven(tmp_path):
    mirror = f"<mirror><id>ours</id><mirrorOf>*</mirrorOf><url>file://{DEBIANS_MAVEN_REPO}</url>"
    build = maven(None).files
    files = {name: build[name] for name in ("pom.xml", ".mvn/jvm.config")} | {
        "settings.xml": f"<settings><mirrors>{mirror}</mirror></mirrors></settings>",
        "target/surefire-reports/TEST-Old.xml": STALE,
    }
    check_a_build(Rig(tmp_path, SOURCES | files), "mvn -B -q -s settings.xml test")


def check_a_build(rig, command):
    results = rig.run(command)
    assert outcomes(results) == {
        "calc.CalcTest.adds": "assertion",
        "calc.CalcTest.addsNothing": "passed",
        "calc.CalcTest.raises": "error",
        "calc.CalcTest.later": "skipped",
    }, rig.output
    assert not rig.ran.green
    adds = results.named()["calc.CalcTest.adds"]
    assert (adds.place, adds.definition) == (TEST_FILE, ("CalcTest", "adds"))
    assert adds.message == "java.lang.AssertionError: expected:<5> but was:<-1>"

    assert set(rig.run(command, only=[adds]).named("failed")) == {adds.name}, rig.output
    rest = rig.run(command, without=red(results))
    assert rig.ran.green, rig.output
    assert rest.tests == tuple(test for test in results.tests if test.outcome != "failed")

    rig.write({TEST_FILE: TESTS.replace("Calc.add(2, 3)", "Calc.multiply(2, 3)")})
    unbuilt = rig.run(command)
    assert outcomes(unbuilt) == {f"load {TEST_FILE}": "missing name"}, rig.output
    assert "multiply" in unbuilt.load_failures[0].message
