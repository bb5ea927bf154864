"""A program and its children see their own variables, and only children that can take unspin get it."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import unspin as package
from tests.install.conftest import python  # noqa: F401 (a fixture)
from tests.launch.conftest import PROGRAMS
from tests.support.commands import PYTHON, UNSPIN, run
from tests.support.compiling import build
from tests.support.mounts import with_mounts
from unspin.native import library_path
from unspin.startup import handover

FUNCTIONS = (
    *("execv", "execve", "execvp", "execvpe", "execl", "execle", "execlp", "fexecve", "execveat"),
    *("posix_spawn", "posix_spawnp", "system", "popen", "vfork", "small-stack", "handler"),
)
# With a count, so that each process has a default to keep from its children.
RUN = (UNSPIN, "run", "-q", "--threads", "3")
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
WITH_POOLS = "import ctypes, os, subprocess, sys; ctypes.CDLL('libgomp.so.1')\n"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def seen(result):
    """What shows.c printed: its variables, and whether it had unspin."""
    *variables, state = result.stdout.splitlines()
    assert result.stderr == ""
    return sorted({*variables} - {state}), state


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("children")
    build(PROGRAMS / "starts.c", folder / "starts")
    build(PROGRAMS / "shows.c", folder / "glibc", openmp=False)
    build(PROGRAMS / "shows.c", folder / "static", "-static", openmp=False)
    build(PROGRAMS / "shows.c", folder / "musl", compiler="musl-gcc", openmp=False)
    (folder / "launcher.c").write_text("#include <unistd.h>\nint main(int n, char **w) { execv(w[1], w + 1); }")
    build(folder / "launcher.c", folder / "launcher", "-static", openmp=False)
    for name, text in {"musl-script": f"#!{folder}/musl", "glibc-script": f"#! {folder}/glibc -x"}.items():
        (folder / name).write_text(f"{text}\n")
        (folder / name).chmod(0o755)
    os.chmod(shutil.copy(folder / "glibc", folder / "setuid"), 0o4755)
    return folder


@pytest.fixture(params=["run", "install", "install with a config", "enable", "another runtime", "doctor"])
def python_with_unspin(request, tmp_path):
    """Runs code in a Python that has unspin in one of the ways, and says whether that reaches children."""
    way = request.param
    if way in ("install with a config", "another runtime"):
        (tmp_path / "unspin.toml").write_text("threads = 3" if "install" in way else "runtime = 'program'")
    interpreter = request.getfixturevalue("python") if "install" in way else PYTHON
    doctor = ("sh", "-c", '"$0" doctor -o report -- "$@" 2>report.errors', UNSPIN)
    launcher = {"run": RUN, "another runtime": (UNSPIN, "run", "-q"), "doctor": doctor}.get(way, ())
    prefix = "import unspin; unspin.enable(threads=3)\n" if way == "enable" else ""
    # Another runtime gets its settings by export, unless the user has set them.
    own = {"OPENBLAS_THREAD_TIMEOUT": 20, "UNSPIN_THREADS": "keep"} if way == "another runtime" else {}
    counted = {"UNSPIN_THREADS": 3} if way == "install" else {}

    def start(code, *arguments, env=None, is_stock=False):
        words = (PYTHON, "-c", code) if is_stock else (*launcher, interpreter, "-c", prefix + code)
        return run(*words, *arguments, env=own | counted | {"PWD": tmp_path} | (env or {}), cwd=tmp_path)

    start.reaches_children = way != "enable"
    return start


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_way_of_starting_a_child_hands_over(folder, function):
    env = {"PATH": f"/nowhere::{folder}:{os.environ['PATH']}"}
    for child, state in (("glibc", "loaded"), ("musl", "stock")):
        command = (folder / "starts", function, folder / child, "it is")
        assert seen(run(*RUN, *command, env=env)) == (seen(run(*command, env=env))[0], state)


@pytest.mark.parametrize(
    ("children", "state"),
    [
        ("static", "stock"),
        ("setuid", "stock"),
        ("musl-script", "stock"),
        ("glibc-script", "loaded"),
        ("launcher glibc", "loaded"),
        ("launcher musl", "stock"),
        ("launcher static", "stock"),
    ],
)
def test_a_child_is_judged_by_what_will_run(folder, children, state):
    command = [folder / name for name in children.split()]
    assert seen(run(*RUN, "env", *command)) == (seen(run(*command))[0], state)
    # The launcher's own judgement, where the settings are exported unless they are the user's.
    env = {"OMP_NUM_THREADS": 2, "OPENBLAS_THREAD_TIMEOUT": 20}
    assert seen(run(UNSPIN, "run", "-q", *command, env=env)) == (seen(run(*command, env=env))[0], state)


def test_a_disabled_child_gets_no_library(folder):
    assert seen(run(*RUN, "env", "UNSPIN_DISABLE=1", folder / "glibc"))[1] == "stock"


def test_a_static_programs_subcommand_is_not_taken_for_a_child(folder):
    env = {"OMP_NUM_THREADS": 2, "OPENBLAS_THREAD_TIMEOUT": 20}
    for between in ([], ["env"]):
        assert "LD_PRELOAD" not in run(*RUN, *between, folder / "static", "test", env=env).stdout


def test_a_32_bit_child_gets_no_error_from_its_loader(tmp_path):
    if os.uname().machine != "x86_64":
        pytest.skip("needs x86-64")
    source = 'int puts(const char *); void exit(int); void _start(void) { puts("hello"); exit(0); }'
    run("gcc", "-m32", "-xc", "-", "-xnone", "-nostdlib", "/lib32/libc.so.6", "-o", tmp_path / "old", input=source)
    result = run(*RUN, "env", tmp_path / "old")
    assert (result.stdout, result.stderr) == ("hello\n", "")


@as_root
def test_a_child_that_could_not_read_the_library_goes_without(folder):
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        (private := Path(name, "private")).mkdir(0o700)
        shows, library = shutil.copy(folder / "glibc", name), shutil.copy(library_path(), private)
        env = handover.with_plan({}, {}, [library], None)
        assert seen(run("env", shows, env=env))[1] == "loaded"
        assert seen(run(*NOBODY, shows, env=env))[1] == "stock"
        assert seen(run("env", folder / "launcher", shows, env=env))[1] == "stock"
        assert seen(run(*with_mounts(f"mount -t tmpfs none {private}"), shows, env=env))[1] == "stock"
        assert seen(run("sh", "-c", f"rm {library}; {shows}", env=env))[1] == "stock"


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_shells_and_make_see_their_own_variables(shell):
    rules = "PYTHONPATH ?= mine\nall:\n\t@echo $(PYTHONPATH) $(origin LD_PRELOAD)"
    line = "echo ${LD_PRELOAD-no} ${PYTHONPATH-no} ${OMP_NUM_THREADS-no} ${OPENBLAS_THREAD_TIMEOUT-no}; make -sf -"
    assert run(*RUN, shell, "-c", line, input=rules).stdout == "no no no no\nmine undefined\n"


def test_ldd_lists_the_programs_own_libraries(folder):
    assert "unspin" not in run(*RUN, "ldd", folder / "glibc").stdout


def test_system_and_popen_behave_as_libcs(tmp_path):
    program = build(PROGRAMS / "shell_calls.c", tmp_path / "shell_calls", openmp=False)
    stock, ours = run(program), run(*RUN, program)
    assert "1 interruptions, child -1" in stock.stdout
    assert (ours.stdout, ours.stderr) == (stock.stdout, stock.stderr)


def test_a_program_that_is_linked_to_its_pools_sees_no_default(tmp_path, four_of_eight):
    (source := tmp_path / "both.c").write_text(
        (PROGRAMS / "shows.c")
        .read_text()
        .replace("    char line", '    printf("%d\\n", omp_get_max_threads());char line')
    )
    program = build(source, tmp_path / "both", "-include", "omp.h")
    stock, ours = (seen(run(*launcher, program, env=four_of_eight))[0] for launcher in ((), (UNSPIN, "run", "-q")))
    assert ({*stock} - {*ours}, {*ours} - {*stock}) == ({"8"}, {"4"})


@pytest.mark.parametrize("own", [[], ["LD_PRELOAD=libm.so.6"]], ids=["no preload", "a preload"])
@pytest.mark.parametrize("has_default", [False, True])
def test_mains_third_argument_keeps_the_kernels_layout(tmp_path, own, has_default):
    program = build(PROGRAMS / "sets_title.c", tmp_path / "sets_title", openmp=has_default)
    assert run(*RUN, "env", *own, program).stdout == f"{os.sysconf('SC_PAGE_SIZE')}\n"


@pytest.mark.parametrize(("change", "said"), [("", "none"), ("$ENV{OMP_NUM_THREADS} = 3", "3")])
def test_perl_may_free_a_default(change, said):
    code = f"DynaLoader::dl_load_file('libgomp.so.1') or die; {change}; system 'echo ${{OMP_NUM_THREADS-none}}'"
    assert run(*RUN, "perl", "-MDynaLoader", "-e", code).stdout == f"{said}\n"


def test_setproctitles_copy_of_a_default_is_kept_from_children(tmp_path):
    (source := tmp_path / "move.c").write_text(
        "char *strdup(const char *); extern char **environ;"
        "void move(void) { for (char **e = environ; *e; e++) *e = strdup(*e); }"
    )
    library = build(source, tmp_path / "_setproctitle.so", "-shared", "-fPIC", openmp=False)
    code = f"{WITH_POOLS}ctypes.CDLL(sys.argv[1]).move(); os.system('echo ${{OMP_NUM_THREADS-none}}')"
    assert run(*RUN, PYTHON, "-c", code, library).stdout == "none\n"


def test_a_spawn_that_changes_folder_is_not_judged_from_the_old_one(folder, tmp_path):
    program = build(PROGRAMS / "spawns_in.c", tmp_path / "spawns_in", openmp=False)
    (tmp_path / "musl").symlink_to(folder / "glibc")
    for child, state in (("./musl", "stock"), ("musl", "stock"), (folder / "glibc", "loaded")):
        assert seen(run(*RUN, program, folder, child, cwd=tmp_path, env={"PATH": ".:/bin"}))[1] == state


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")
def test_the_old_posix_spawn_still_runs_a_script_without_an_interpreter(tmp_path):
    (script := tmp_path / "script").write_text("echo ran")
    script.chmod(0o755)
    for flags, said in (([], "failed\n"), (["-DOLD"], "ran\n")):
        program = build(PROGRAMS / "spawns_in.c", tmp_path / "spawns_in", *flags, openmp=False)
        assert run(*RUN, program, "/", script).stdout == said


def test_a_librarys_own_system_is_still_called(tmp_path):
    (source := tmp_path / "own.c").write_text('int puts(const char *); int system(const char *c) { puts("own"); }')
    library = build(source, tmp_path / "libown.so", "-shared", "-fPIC", openmp=False)
    source.write_text('int system(const char *); int main(void) { system("true"); }')
    assert run(*RUN, build(source, tmp_path / "linked", library, openmp=False)).stdout == "own\n"
    code = "import os, unspin; unspin.enable(); os.system('true')"
    assert run(PYTHON, "-c", code, env={"LD_PRELOAD": library}).stdout == "own\n"


def test_openblas_alone_sees_the_short_timeout(tmp_path):
    source = 'int timeout; __attribute__((constructor)) void start(void) { timeout = atoi(getenv(NAME) ?: "0"); }'
    (tmp_path / "reader.c").write_text(f'#include <stdlib.h>\n#define NAME "OPENBLAS_THREAD_TIMEOUT"\n{source}')
    names = ("libopenblas.so", "libother.so")
    libraries = [build(tmp_path / "reader.c", tmp_path / name, "-shared", "-fPIC", openmp=False) for name in names]
    code = "import ctypes as c, sys; print(*(c.c_int.in_dll(c.CDLL(each), 'timeout').value for each in sys.argv[1:]))"
    assert run(*RUN, PYTHON, "-c", code, *libraries).stdout == "16 0\n"
    assert run(*RUN, PYTHON, "-c", code, *libraries, env={"GOTO_THREAD_TIMEOUT": 20}).stdout == "0 0\n"


def test_a_courier_carries_the_library_for_a_program_that_takes_it(folder, tmp_path):
    srun = shutil.copy(folder / "glibc", tmp_path / "srun")
    assert "LD_PRELOAD=" in run(*RUN, srun, "-n", "2", folder / "glibc").stdout
    assert "LD_PRELOAD=" not in run(*RUN, srun, "-n", "2", folder / "musl").stdout
    assert "LD_PRELOAD=" not in run(*RUN, srun, "--container-image=x", folder / "glibc").stdout


@pytest.mark.parametrize("between", [[], ["env"]])
def test_what_a_launcher_passes_on_harms_no_other_child(folder, tmp_path, between):
    launcher = (UNSPIN, "run", "-q", *between)
    env = {"OMP_NUM_THREADS": 2, "OPENBLAS_THREAD_TIMEOUT": 20}
    source = "#include <unistd.h>\nint main(int n, char **w) { execl(w[n - 1], w[n - 1], (char *)0); }"
    (tmp_path / "last.c").write_text(source)
    last = build(tmp_path / "last.c", tmp_path / "last", "-static", openmp=False)
    assert seen(run(*launcher, last, folder / "glibc", folder / "musl", env=env))[1] == "stock"
    assert seen(run(*launcher, last, "/usr", folder / "glibc", env=env))[1] == "stock"
    srun = shutil.copy(folder / "glibc", tmp_path / "srun")
    carried = dict(line.split("=", 1) for line in seen(run(*launcher, srun, folder / "glibc"))[0])
    for child, state in (("glibc", "loaded"), ("musl", "stock")):
        assert seen(run(folder / child, env={"LD_PRELOAD": carried["LD_PRELOAD"]}))[1] == state


@pytest.mark.parametrize("env", [{}, {"LD_PRELOAD": "libm.so.6", "PYTHONPATH": ""}], ids=["unset", "set"])
def test_a_python_and_its_children_see_their_own_variables(python_with_unspin, folder, env):
    code = f"""{WITH_POOLS}
print(*(f"{{name}}={{value}}" for name, value in os.environ.items() if name.startswith(("LD", "PY", "O"))), flush=True)
for child in sys.argv[1:]:
    subprocess.run(child), subprocess.run(child, env=dict(os.environ)), os.system(child)
    os.waitpid(os.posix_spawn(child, [child], os.environ), 0)
os.execv(child, [child])"""
    children = (folder / "musl", folder / "glibc")
    stock, ours = (python_with_unspin(code, *children, env=env, is_stock=each) for each in (True, False))
    states = [line for line in ours.stdout.splitlines() if line in ("loaded", "stock")]
    assert states == ["stock"] * 4 + ["loaded" if python_with_unspin.reaches_children else "stock"] * 5
    assert sorted(ours.stdout.replace("loaded\n", "stock\n").split()) == sorted(stock.stdout.split())
    assert ours.stderr == ""


def test_a_variable_that_the_program_sets_reaches_its_child_though_it_equals_ours(python_with_unspin):
    code = f"""{WITH_POOLS}
os.environ["OMP_NUM_THREADS"] = "3"
os.system("echo $OMP_NUM_THREADS"), subprocess.run(["printenv", "OMP_NUM_THREADS"])"""
    assert python_with_unspin(code).stdout == "3\n3\n"


@pytest.mark.parametrize("name", ["LD_PRELOAD", "PYTHONPATH"])
def test_a_python_that_restarts_itself_with_a_variable_does_so_once(python_with_unspin, tmp_path, name):
    (tmp_path / "restart.py").write_text(f"""import os, subprocess, sys
print("started", flush=True)
if os.environ.get("{name}") != "libm.so.6" and len(sys.argv) < 4:
    os.environ["{name}"] = "libm.so.6"
    os.execv(sys.executable, [sys.executable, "restart.py", *sys.argv])""")
    assert python_with_unspin("exec(open('restart.py').read())").stdout == "started\n" * 2


def test_enable_leaves_children_the_variable_that_it_overrode():
    code = "import os, unspin; unspin.enable(threads=3); os.system('echo $OMP_NUM_THREADS')"
    assert run(PYTHON, "-c", code, env={"OMP_NUM_THREADS": 5}).stdout == "5\n"


@pytest.mark.parametrize("flags", [[], ["-I"], ["-E"], ["-S"], ["-W", "ignore", "-BS"]], ids=" ".join)
@pytest.mark.parametrize("env", [{}, {"PYTHONPATH": ""}, {"PYTHONPATH": ":x"}], ids=repr)
def test_a_pythons_path_is_stocks(flags, env):
    code = "import os, sys; print(sys.path, os.environ.get('PYTHONPATH')); print('_unspin_site' in sys.modules)"
    stock = run(PYTHON, *flags, "-c", code, env=env).stdout
    assert run(*RUN, PYTHON, *flags, "-c", code, env=env).stdout == stock.replace("False", str(not flags))


def test_without_a_library_only_pythons_get_the_folder(tmp_path):
    """As on macOS."""
    shutil.copytree(Path(package.__file__).parent, tmp_path / "unspin", ignore=shutil.ignore_patterns("lib"))
    launcher = (PYTHON, "-m", "unspin", "run", "-q")
    report = "import os, sys; print('_unspin_site' in sys.modules, os.getenv('PYTHONPATH'), flush=True)"
    code = f"""{report}; import subprocess
for flags in ([], ["-I"]):
    for env in (None, dict(os.environ, PYTHONPATH="theirs")):
        subprocess.run([sys.executable, *flags, "-c", {report!r}], env=env)
subprocess.run("echo ${{PYTHONPATH-unset}}", shell=True)"""
    said = run(*launcher, sys.executable, "-c", code, cwd=tmp_path).stdout
    assert said == "True None\nTrue None\nTrue theirs\nFalse None\nFalse theirs\nunset\n"
    assert "PYTHONPATH" not in run(*launcher, "env", cwd=tmp_path).stdout
