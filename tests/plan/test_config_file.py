import contextlib
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unspin.catalog import VARIABLES
from unspin.errors import UnspinError
from unspin.plan.config import RUNTIMES, Config, TunedFor
from unspin.plan.config_editing import write_config
from unspin.plan.config_format import ALLOWED, parse_config
from unspin.plan.config_reading import find_config, read_config
from unspin.plan.config_search import MAX_BYTES
from unspin.plan.placement import PLACEMENTS

EXPECTED = Config(threads=4, runtime="program", env={"OMP_WAIT_POLICY": "PASSIVE", "MKL_DYNAMIC": "FALSE"}, source="f")
PLAIN = 'threads = 4\nruntime = "program"\n[env]\nOMP_WAIT_POLICY = "PASSIVE"\nMKL_DYNAMIC = "FALSE"\n'


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("4", '" 4"'),
        PLAIN.replace("4", "4.0"),
        PLAIN.replace('"FALSE"', "false").replace("PASSIVE", "passive").replace("program", "Program"),
        "[tool.unspin]\n" + PLAIN.replace("[env]", "[tool.unspin.env]"),
    ],
)
def test_files_as_people_save_them_work(text, tmp_path):
    (tmp_path / "f").write_bytes(text.encode())
    assert read_config(str(tmp_path / "f"))._replace(source="f") == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("thread = 2", "did you mean threads?"),
        ("[env]\nOMP_WAIT_POLCY = 'passive'", "did you mean OMP_WAIT_POLICY?"),
        ("MKL_NUM_THREADS = 2", "belongs in the [env] table"),
        ("[env]\nthreads = 2", "belongs at the top"),
        ("[env]\nLD_PRELOAD = './mine.so'", "'LD_PRELOAD' is not a threading variable"),
        ("[env]\nPYTHONPATH = '.'", "'PYTHONPATH' is not a threading variable"),
        ("[env]\nKMP_DUPLICATE_LIB_OK = true", "is not a threading variable"),
        ("[env]\nOMP_DYNAMIC = true", 'OMP_DYNAMIC must be "false"'),
        ("[env]\nMKL_NUM_THREADS = '2;PATH=.'", "must be a whole number"),
        ("runtime = '/usr/lib/libomp.so'", 'runtime must be "unspin" or'),
        ("folding = 'sometimes'", 'folding must be "true" or "false"'),
        ("threads = 0", "from 1 to 4096"),
        ("threads = 2.5", "not '2.5'"),
        ("threads = true", "not 'true'"),
        ("threads = 0x" + "f" * 9000, "too large"),
        ("a." * 40_000 + "a = 1", "more than 32 parts"),
        ("[" + '"a" . ' * 40_000 + "a]", "more than 32 parts"),
        ("[[" + "'a,\\'." * 40_000 + "a]]", "more than 32 parts"),
        ('x = {y = """\\""""", ' + '"=\\"".' * 40_000 + "a = 1}", "more than 32 parts"),
        ("".join(f"k{n}.{'a.' * 30}a = 1\n" for n in range(9000)), "more than 20,000 keys and values"),
        ("a = [" + "1," * 400_000 + "]", "more than 20,000 keys and values"),
        ("a = " + "[" * 5000 + "]" * 5000, "too deeply"),
        ("a = " + "{a=" * 5000, "too deeply"),
        ("." * 40 + '\\"""' * 200_000, "more than 32 parts"),
        ("env = 3", "must be a table"),
        ("[tuned_for]\nlogical_cpus = 4", "needs `threads`"),
        ("threads = 2\nruntime = llvm", "line 2"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(UnspinError, match=r"^unspin\.toml") as error:
        parse_config(text, "unspin.toml")
    assert message in str(error.value)


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'''"])
def test_strings_and_comments_count_towards_no_limit(quote):
    words = "a.b=[c,{" * 30_000
    config = parse_config(f"# it's {words}\n[tuned_for]\nthreads = 2\ncommand = {quote}{words}{quote}", "f")
    assert config.tuned_for.command == words


@pytest.mark.parametrize("name", ["unspin.toml", "pyproject.toml"])
def test_another_encoding_and_a_huge_file_are_refused(tmp_path, name):
    text = "[tool.unspin]\nthreads = 3"
    huge = b"#" * (MAX_BYTES + 1) + f"\n{text}".encode()
    wide = [(text.encode("utf-16"), "UTF-16: save it as UTF-8"), (text.encode("utf-16-le"), "is not valid TOML")]
    for data, message in (*wide, (huge, "larger than 1 MiB")):
        (tmp_path / name).write_bytes(data)
        with pytest.raises(UnspinError, match=message):
            find_config(str(tmp_path))


@pytest.mark.parametrize(
    "text",
    [
        "[tool.unspin]\nthreads = 3",
        '[ tool . "unspin" ]\nthreads = 3',
        "tool.unspin.threads = 3",
        "[tool]\r\n  unspin = { threads = 3 }",
    ],
)
def test_the_table_in_pyproject_is_found_from_a_subfolder(tmp_path, text):
    (tmp_path / "pyproject.toml").write_text(text)
    (tmp_path / "src").mkdir()
    assert find_config(str(tmp_path / "src")).threads == 3


def test_unspin_toml_wins_over_pyproject(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.unspin]\nthreads = 3")
    (tmp_path / "unspin.toml").write_text("threads = 5")
    assert find_config(str(tmp_path)).threads == 5


@pytest.mark.parametrize("mark", [".git", "pyproject.toml"])
def test_the_search_ends_at_the_root_of_the_project(tmp_path, mark):
    (tmp_path / "unspin.toml").write_text("threads = 5")
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / mark).write_text("not even [ TOML")
    assert find_config(str(tmp_path / "project")) is None


def test_the_search_does_not_enter_a_folder_that_anyone_can_write(tmp_path):
    (tmp_path / "shared/mine").mkdir(parents=True)
    (tmp_path / "shared/unspin.toml").write_text("threads = 5")
    (tmp_path / "shared").chmod(0o1777)
    assert find_config(str(tmp_path / "shared/mine")) is None


def test_a_refused_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "unspin.toml"
    path.write_text(PLAIN)
    with pytest.raises(UnspinError, match="LD_PRELOAD"):
        write_config(Config(env={"LD_PRELOAD": "x.so"}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == [PLAIN]


def values_of(name):
    words, numbers = ALLOWED[name]
    choices = [st.sampled_from(words)] if words else []
    return st.one_of(choices + ([st.integers(numbers[0], numbers[-1]).map(str)] if numbers else []))


counts = st.integers(1, 4096)
variables = st.fixed_dictionaries({}, optional={name: values_of(name) for name in ALLOWED})
configs = st.builds(
    Config,
    threads=st.none() | counts,
    keep_threads=st.just(False),
    runtime=st.sampled_from(RUNTIMES),
    folding=st.booleans(),
    placement=st.none() | st.sampled_from(PLACEMENTS),
    env=variables,
    params=st.dictionaries(st.text(), st.text(), max_size=3),
    tuned_for=st.none() | st.builds(TunedFor, counts, st.none() | counts, st.none() | st.text()),
    source=st.just(""),
) | st.just(Config(keep_threads=True, source=""))


@settings(deadline=None)
@given(configs)
def test_what_is_written_reads_back(config):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "unspin.toml"
        write_config(config, path)
        assert read_config(str(path))._replace(source="") == config


@settings(deadline=None)
@given(variables)
def test_every_allowed_value_is_one_that_its_library_takes(chosen):
    assert [name for name, value in chosen.items() if not VARIABLES[name].values.accepts(value)] == []


keys = st.sampled_from(["threads", "runtime", "env", "params", "tuned_for", "tool.unspin", "env.PATH", *ALLOWED])
literals = st.sampled_from(["1", "-1", "nan", "inf", "1e300", "'x'", "''", "[]", "{}", "{a=[1]}", "true", "1979-05-27"])
lines = st.builds("{} = {}".format, keys, literals) | keys.map("[{}]".format) | keys.map("[[{}]]".format)


@settings(deadline=None, max_examples=300)
@given(st.lists(lines, max_size=4).map("\n".join) | st.text())
def test_any_file_is_refused_clearly_or_sets_only_allowed_values(data):
    with contextlib.suppress(UnspinError):
        config = parse_config(data, "f")
        assert all(ALLOWED[name].normalise(value) == value for name, value in config.env.items())
        assert config.runtime in RUNTIMES
