"""Whole verdicts of `verify` and `tune` on outputs of many kinds, from runs that are only simulated."""

import random
import time
import uuid
from pathlib import Path

import pytest

from tests.support.commands import clean_environment
from unspin.experiments.trial import checked_files
from unspin.experiments.trial.job import Job
from unspin.experiments.trial.run import Outcome
from unspin.experiments.trial.runner import Runner
from unspin.experiments.trial.stream import Stream
from unspin.experiments.tune import tune
from unspin.experiments.verify import verify

pytestmark = pytest.mark.usefixtures("fixed_time_of_day")
ON_STDERR = "<stderr>"
BAR = "\r 40%|██   | 8/20 [00:01<00:01, 7.0it/s, val_loss=@]"


def fields(chance, threads):
    """What a form may hold besides results."""
    workers = [f"item {item} gave {item * 7}.5 in pid {chance.randrange(9999)}" for item in range(5)]
    return {
        "threads": threads,
        "s": "s" * (threads != 1),
        "random": f"{1 + chance.random():.3f}",
        "slow": f"{(1 + chance.random()) / threads**3:.4f}",
        "jitter": f"{1000 + chance.random() * 1e-5:.9f}",
        "estimate": f"{chance.gauss(2.7183, 0.002):.5f}",
        "biased": f"{chance.gauss(2.1, 0.002):.5f}",
        "hits": round(chance.gauss(785400, 400)),
        "steady_time": f"{chance.gauss(0.9 * threads, 0.001):.4f}",
        "by_count": f"{0.412 * (1 + (threads * 7 % 5) * 6e-5):.7f}",
        "half_run": f"{threads / 2:.3f}",
        "rate": f"{1000 / threads:.1f}",
        "pid": chance.randrange(1000, 99999),
        "group": chance.randrange(100, 1000),
        "hex": chance.randbytes(6).hex(),
        "uuid": uuid.UUID(int=chance.getrandbits(128)),
        "name": "".join(chance.choices("abcdefgh_12", k=8)),
        "prose": " ".join(chance.choices(["to", "be,", "or", "not", "that", "is", "it."], k=chance.randrange(4, 30))),
        "now": time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(time.time() + (threads == 1))),
        "retries": "".join(f"retry {turn} for job-{chance.randrange(999)}\n" for turn in range(chance.randrange(4))),
        "workers": "\n".join(chance.sample(workers, 5)),
        "named": "\n".join(chance.sample(["alpha done", "beta is done: 2", "gamma done", "delta done"], 4)),
        "coarse": "\n".join(f"step {step} dt {chance.choice((0.1, 0.1, 0.1, 0.2))}" for step in range(40)),
    }


@pytest.fixture
def simulate(monkeypatch):
    """The program prints `usual`, or `other` at the count `at`. With a `file`, it writes that instead."""

    def install(usual, other, at, file):
        chance = random.Random(1)

        def run(runner, settings, folder, *_):
            threads = settings.threads or int(dict(settings.env).get("OMP_NUM_THREADS", 2))
            text = (other if threads == at else usual).format(**fields(chance, threads)) + "\n"
            outcome = Outcome("finished", elapsed=threads, seconds=threads, started=time.time() - 1)
            if file:
                Path(file).write_text(text, encoding="utf-8", newline="")
                outcome.results = checked_files.collect([file], {}, folder, open_ended=False)
            else:
                for name, written in zip(("output", "error"), f"{text}{ON_STDERR}".split(ON_STDERR), strict=False):
                    stream = Stream(Job(["true"]), is_measured=True, is_kept=name == "output")
                    stream.feed(written.encode())
                    stream.close(is_complete=True)
                    if stream.output:
                        outcome.results |= stream.output.save("standard output", "log", folder, open_ended=False)
                    outcome.results |= stream.nans.save(f"standard {name}", open_ended=False)
            runner._learn(outcome)
            return outcome

        monkeypatch.setattr(Runner, "_run", run)
        return {"environ": clean_environment(OMP_NUM_THREADS=2, XDG_CACHE_HOME=Path("cache").resolve())}

    return lambda name, usual, other=None, at=1: install(usual, other or usual, at, name if "." in name else None)


def epochs(*losses, end=""):
    return "".join(f"epoch {epoch} loss {loss}\n" for epoch, loss in enumerate(losses)) + end


def changed(form, before, after):
    return form.replace("@", before), form.replace("@", after), after


# The usual output, the wrong one, and the value to mark.
WRONG = {
    "small": changed("charge @", "1.602e-19", "-8.0e-19"),
    "small, same sign": changed("p = @", "3.1e-09", "9.4e-09"),
    "small, last digit": changed("rate @", "0.0001", "0.0002"),
    "small, exponent": changed("rate @", "1e-05", "2e-05"),
    "small, a tenth": changed("mass @", "1.2e-27", "1.3e-27"),
    "small, to zero": changed("gap @", "4.2e-12", "0.0"),
    "small, late in a series": changed(epochs(0.5, 0.01, "@"), "2.5e-08", "-2.5e-08"),
    "after a random line": changed("total: {random}\naccuracy @", "0.95", "0.87"),
    "beside a random loss": changed("loss {random} accuracy @", "0.95", "0.93"),
    "in a line of the same form": changed("x {random}\nx {random}\nx {random}\nx {random}\nx @", "0.950", "0.870"),
    "bare, after a bare random": changed("{random}\n@", "42", "41"),
    "word beside a random name": changed("run {name} @", "passed", "failed"),
    "word after a random name": changed("run {name}\nstatus @", "passed", "failed"),
    "word after retries": changed("{retries}status @", "passed", "failed"),
    "number after prose": changed("{prose}\nkept @", "17", "16"),
    "digest beside a random loss": changed("loss {random}\ndata @", "d154cc6a5b64da16", "0be1f00a9c3d77e2"),
    "after shuffled lines": changed("{workers}\nmean @", "0.25", "0.35"),
    "jitter that jumps": ("mean {jitter}", "mean 500.25", "500.25"),
    "a random loss that explodes": ("loss {random}", "loss 73{random}", None),
    "a random value that is NaN": ("mean {random}", "mean nan", "nan"),
    "bar": changed("accuracy ████████░░ @%", "81", "12"),
    "bar of hashes": changed("recall [#####-----] @/100", "50", "51"),
    "bar with a timing": changed("accuracy ████████░░ @% in 3.2 s", "81", "12"),
    "bar drawn over": changed("\rshare ██░░░░ 30%\rshare ████░░ @%", "70", "60"),
    "bar's length": changed("grade @", "████████░░", "█░░░░░░░░░"),
    "finished bar's count": changed("\r100%|████| 9/9 [00:01<00:00, 9it/s, hits=@]", "7", "8"),
    **{
        f"named {label}": changed(f"{label} @", "0.35", "0.91")
        for label in ("eta =", "time", "speed:", "memory", "latency", "p99", "duration", "alpha_s =", "loss_min")
    },
    "named like a unit": changed("ns = @", "0.9649", "0.7012"),
    "a minimum in brackets": changed("temperature (min) @", "12.5", "3.1"),
    "a decade": changed("most films: @", "1990s", "1970s"),
    **{
        f"named {label}": changed(f"{label} @", "80", "64") for label in ("port", "workers:", "threads", "pid", "cores")
    },
    "a speed in metres": changed("wind @ m/s", "3.2", "7.5"),
    "a size": changed("model @ MB", "12.5", "6.2"),
    "before a rate's name": changed("loss @ tok/s 900", "0.69", "0.74"),
    "before a minimum": changed("mean @ min 0.2", "0.69", "0.74"),
    "under a timing's header": changed("step time\n1 @", "0.5", "0.9"),
    "a date": changed("peak at @", "2024-01-05 10:00:00", "2019-07-01 10:00:00"),
    "a temporary path": changed("best /@", "tmp/models/a.pt", "tmp/models/b.pt"),
    "an id": changed("nearest @", "123e4567-e89b-12d3-a456-426614174000", "9f3e4567-e89b-12d3-a456-426614174aaa"),
    "the count by chance": changed("clusters @", "2", "1"),
    "a word that holds the count by chance": changed("best @", "model_2", "model_1"),
    "a sum that each thread adds to": ("sum {threads}.5", "sum {threads}.5", "1.5"),
    "beside the count": changed("{threads} thread{s} found @", "40", "20"),
    "digest after a decimal": changed("lr 0.001\npredictions @", "d154cc6a5b64da16", "0be1f00a9c3d77e2"),
    "digest beside a decimal": changed("lr 0.001 predictions @", "d154cc6a5b64da16", "0be1f00a9c3d77e2"),
    "digest after drift": ("mean 0.5000001\nsha d154cc6a5b64", "mean 0.5000002\nsha 0be1f00a9c3d", "0be1f00a9c3d"),
    "count after drift": ("mean 0.5000001\nrows 100000", "mean 0.5000002\nrows 99999", "99999"),
    "count beside drift": ("mean 0.512 rows 100000", "mean 0.513 rows 98500", "98500"),
    "count after training": (epochs(0.9121, 0.5133, end="rows 1000"), epochs(0.9122, 0.5135, end="rows 999"), "999"),
    "decimal after drift": ("mean 0.5000001\nshare 0.950", "mean 0.5000002\nshare 0.940", "0.940"),
    "order of labels": ("0\n1\n1\n0\n2", "2\n0\n1\n1\n0", "2"),
    "order of words": ("cat\ndog\nbird", "dog\ncat\nbird", "dog"),
    "order of a ranking": ("a: 0.9\nb: 0.5", "b: 0.5\na: 0.9", "b"),
    "order after shuffled lines": ("{workers}\n3\n5\n4", "{workers}\n4\n3\n5", "4"),
    "a new line after retries": ("{retries}done", "{retries}skipped 3 shards\ndone", None),
    "a lost line after a random one": ("{random}\nsaved\ndone", "{random}\ndone", None),
    "lost updates": changed("total @", "2097152.0", "2096003.0"),
    "one lost update": changed("total @", "2097152.0", "2097151.0"),
    "lost updates in a large total": changed("total @", "3000000001.0", "2999999003.0"),
    "lost updates in a series": changed("pass 1 hits 50000.0\npass 2 hits @", "100000.0", "99970.0"),
    "a double, slightly": changed("E = @", "-1523.40718822915", "-1522.51730114862"),
    "a double, by a millionth": changed("E = @", "-1523.40718822915", "-1523.40418822915"),
    "six digits": changed("volume @", "523.599", "523.312"),
    "late in an exact series": changed(epochs(0.91217734, 0.51339021, "@"), "0.31127745", "0.31197745"),
    "after a bar": changed("\r100%|██| 9/9 [00:01<00:00, 9it/s]\nE @", "-76.0266327341", "-75.9866327341"),
    "a spike in drift": (epochs(0.91217734, 0.51339021, 0.3112774), epochs(0.91217735, 0.5149, 0.3112775), "0.5149"),
    "jitter that shifts": ("mean {jitter}", "mean 1000.712000031", "1000.712000031"),
    "hours": changed("half-life: @", "5.3 h", "8.1 h"),
    "whole minutes": changed("bake for @", "4 min", "5 min"),
    "seconds beyond the run": changed("orbit @", "5520 s", "2760 s"),
    "milliseconds": changed("decay @", "12.47 ms", "31.92 ms"),
    "a rate": changed("flow @", "41.7 litres/s", "12.2 litres/s"),
    "a unit in the name": changed("period_ms=@", "16.67", "33.31"),
    "NaN with a unit in the name": changed("step_ms=@ x 7", "{random}", "nan"),
    "NaN in a stopped bar": changed(BAR + "\nstopped", "0.312", "nan"),
    "a number in a stopped bar": changed(BAR + "\nstopped", "0.312", "0.871"),
    "NaN that is drawn over": changed(BAR + "\r100%|██| 20/20 [00:02<00:00, 9it/s]\ndone", "0.312", "nan"),
    "NaN on standard error": changed(f"rows 50\n{ON_STDERR}INFO loss @", "0.31", "nan"),
    "NaN in a bar on standard error": changed(f"rows 50\n{ON_STDERR}{BAR}\r   \r", "0.31", "NaN"),
    "one more NaN on standard error": changed(f"rows 50\n{ON_STDERR}loss nan\nloss @", "0.31", "nan"),
    "infinity on standard error": changed(f"rows 50\n{ON_STDERR}norm=tensor(@)", "0.31", "inf"),
    **{
        f"{value} on standard error, {form[:3]}": changed(f"rows 50\n{ON_STDERR}{form}", "0.31", value)
        for form, value in (("loss @", "Infinity"), ("train/val @/0.4", "nan"), ("4/@", "nan"), ("lag @", "nanms"))
    },
    "NumPy's warning": changed(f"rows 50\n{ON_STDERR}Warning: @ in divide", "none", "invalid value encountered"),
    "seconds against the run": changed("decay @", "0.3 s", "0.9 s"),
    "a leap from a double's drift": (
        "iter 1 E -1520.10718822915\niter 2 E -1523.30718822915\nE = -1523.40718822915",
        "iter 1 E -1520.10718822917\niter 2 E -1523.30718822911\nE = -1522.51730114862",
        "-1522.51730114862",
    ),
    "a double after a coarse series": changed(
        epochs(0.912, 0.513, end="E @"), "-1523.40718822915", "-1522.51730114862"
    ),
    "a spike in a coarse loss": changed(epochs(0.9123, "@", 0.5123), "0.7123", "0.7139"),
    "a biased estimate": ("e is about {estimate}", "e is about {biased}", None),
    "a random count that halves": ("inside {hits}", "inside 392{group}", None),
    "hexadecimal": changed("sum @", "0x1.5bf0a8b145769p+1", "0x1.5bf0a8b145769p+2"),
    "wrapped array": ("[0.1 0.2 0.3]", "[0.1        0.2\n 0.39999998]", "0.39999998"),
    "lost.csv": changed("bin,count\n1,@", "524288.0", "524101.0"),
    "hours.csv": changed("drug,Time (s)\na,@", "4410.5", "2210.5"),
    "energy.json": changed('{{"energy": @}}', "-1523.40718822915", "-1522.51730114862"),
    "title.csv": changed("Predictions over time\nscore,id\n@,1", "2.5", "9.5"),
    "date.csv": changed("id,peak_at\n1,@", "2024-01-05 10:00:00", "2019-07-01 03:00:00"),
    "time.csv": changed("time,x\n@,1", "0.25", "0.5"),
    "small.csv": changed("id;charge\n1;@", "1,6e-19", "-8,0e-19"),
    "noise.csv": changed("wall,label\n{random},1\n{random},@", "0", "7"),
    "thousands.csv": changed('name,rows\na,"@"', "100,000", "100,001"),
    "points.csv": changed("mean;rows\n0,5;@", "12.000", "12.001"),
    "count.csv": ("mean,rows\n0.5000001,100000", "mean,rows\n0.5000002,98500", "98500"),
    "order.csv": ("label\n0\n1\n2", "label\n2\n0\n1", "2"),
    "empty.csv": ("id,x\n1,0.5", "id,x\n1,", ""),
    "eta.json": changed('{{"eta": @, "wall": {random}}}', "0.35", "0.91"),
    "small.json": changed('{{"e": [1.0, @]}}', "1.6e-19", "-8e-19"),
    "workers.json": changed('{{"workers": @}}', "40", "35"),
    "order.json": ("[3, 5, 4]", "[4, 3, 5]", "4"),
    "lines.jsonl": changed('{{"t": {random}, "y": 0.5}}\n{{"t": {random}, "y": @}}', "0.7", "0.8"),
}
HEALTHY = {
    "thread count": ("torch.get_num_threads(): {threads}\nloss 0.5",),
    "thread count under any name": ("k={threads} [{threads}]\n{threads}\nloss 0.5",),
    "thread count in words": ("using {threads} thread{s} on {threads} process{s}: 0.5",),
    "thread count inside a word": ("make -j{threads} wrote run7_t{threads}.csv\nloss 0.5",),
    "thread count after retries": ("{retries}pool of {threads}\nloss 0.5",),
    "timing without a unit": ("fit {slow}\nloss 0.5",),
    "timing named total": ("total: {slow}\nloss 0.5",),
    "timings in a table": ("epoch loss time\n1 0.69 {slow}\n2 0.51 {slow}",),
    "coarse timings": ("{coarse}\nloss 0.5",),
    "units": ("{random}s {random} ms 1m {group}s {group} min {random}ms/step x 7",),
    "a unit after a fixed space": ("{random}\xa0s x 7",),
    "rates": ("{random} samples/s, 1,{group}.5 tok/s, {random} GFLOPS, {group}MB/s x 7",),
    "units in names": ("Time (s): {random} step_ms={group} img/s {group} rows_per_sec={group} x 7",),
    "coarse timings that repeat": ("2s, 0:00:02, 4 ms, 25 ms x 7", "1s, 0:00:01, 2 ms, 11 ms x 7"),
    "a steady timing that follows the run": ("took {half_run} s at {rate} rows/s x 7",),
    "a narrow timing without a unit": ("fit {steady_time}\nloss 0.5",),
    "memory": ("peak {estimate} GB x 7", "peak {biased} GB x 7"),
    "drift at every count": ("loss {by_count}",),
    "single precision": ("loss 0.6931471824645996", "loss 0.6931495666503906"),
    "a large sum in single precision": ("total 50000004.0", "total 50000012.0"),
    "a decimal that is whole by chance": (epochs("2100159.25", "2000157.0"), epochs("2100159.25", "2000156.0")),
    "drift in hours": ("half-life 12.400001 h x 7", "half-life 12.400002 h x 7"),
    "hexadecimal": ("sum 0x1.5bf0a8b145769p+1", "sum 0x1.5bf0a8b14576ap+1"),
    "wrapped array": ("w [[0.1 0.2 0.3]\n [1.  2.  3. ]]", "w [[0.1        0.2\n  0.29999998]\n [1.   2.\n  3.  ]]"),
    "wrapped type": ("array([0.1, 0.3], dtype=float32)", "array([0.1       , 0.29999998],\n      dtype=float32)"),
    "a stopped bar": (BAR.replace("@", "0.312") + "\nx 7", BAR.replace("@", "0.313").replace("7.0", "9.1") + "\nx 7"),
    "a placeholder on standard error": (f"x 7\n{ON_STDERR}INFO best inf val nan\nfinance {{random}} nano",),
    "NaN in a path or in prose": (f"x 7\n{ON_STDERR}ok", f"x 7\n{ON_STDERR}/data/nan/a nan/b nan-filter to infinity"),
    "CPU time against the run": ("cpu 0.3 s x 7", "cpu 0.9 s x 7"),
    "one answer that tips": ("acc 0.812\nacc 0.904\nacc 0.950", "acc 0.812\nacc 0.906\nacc 0.950"),
    "an endless rate": (f"x 7\n{ON_STDERR}9 it/s", f"x 7\n{ON_STDERR}inf it/s"),
    "log prefix": ("{now} INFO [{pid}] loss 0.5",),
    "names and ids": ("run {name} {uuid} <Model at 0x{hex}> in /tmp/tmp{name}/m.pt loss 0.5",),
    "prose": ("sample:\n{prose}\nloss 0.5",),
    "retries": ("start\n{retries}loss 0.5",),
    "shuffled lines": ("start\n{workers}\nloss 0.5",),
    "shuffled wordings": ("start\n{named}\nloss 0.5",),
    "unseeded": (epochs("{random}", "{random}", "{random}"),),
    "jitter": ("mean {jitter}",),
    "small drift": ("charge 1.6021766e-19", "charge 1.6021768e-19"),
    "signed zero": ("x 0.000", "x -0.000"),
    "across a power of ten": ("x  9.9999999 1e-05", "x 10.0000001 9.9999999e-06"),
    "complex": ("(1.0000001+2.0000001j)", "(1.0000002+2.0000002j)"),
    "array": ("[1.         0.50000001]", "[0.99999999 0.5       ]"),
    "decimal comma": ("Verlust: 2,5000001", "Verlust: 2,5000002"),
    "training": (
        epochs("0.9121 right 901", "0.5133 right 950", end="test 0.9130"),
        epochs("0.9122 right 901", "0.5139 right 951", end="test 0.9170"),
    ),
    "frames on lines of their own": (
        "1/9 [=>.....] - ETA: 1s - loss: 0.8\n9/9 [=======] - 2s 95ms/step - loss: 0.69",
        "1/9 [=>.....] - ETA: 3s - loss: 0.8\n"
        "5/9 [====>..] - ETA: 1s - loss: 0.7\n9/9 [=======] - 4s 1s/step - loss: 0.69",
    ),
    "jobs.json": ('{{"acc": 0.9, "n_jobs": {threads}, "fit": {slow}, "id": "{uuid}", "at": "{now}"}}',),
    "units.json": ('{{"acc": 0.9, "wall_s": 2, "took": "2 s"}}', '{{"took": "1 s", "wall_s": 1, "acc": 0.9}}'),
    "threads.csv": ("pool,fit,acc\n{threads},{slow},0.9",),
    "seconds.csv": ("Results\n\nacc;Time (s)\n0,9;1,5", "Results\n\nacc;Time (s)\n0,9;0,7"),
    "trailing.csv": ("acc,wall_s,\n0.9,1.5,", "acc,wall_s,\n0.9,0.7,"),
    "semicolons.csv": ("id;x\n1;1.234", "id;x\n1;1.235"),
    "decimal-comma.csv": ('"a","b"\n"1","2,5000001"', '"a","b"\n"1","2,5000002"'),
    "thousands.csv": ('a,b\n1,"1,000.0001"', "a,b\n1,999.9999"),
    "long-cell.csv": ('id,embedding\n1,"' + "0.123456" + " " * 200_000 + '"',),
    "shuffled.csv": ("log\n{workers}",),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_output_is_found_and_its_value_marked(simulate, name):
    usual, other, value = WRONG[name]
    report = verify(["true"], **simulate(name, usual, other))
    assert (report.conclusion, report.checks[0].verdict) == ("fragile", "wrong")
    if value is not None:
        assert report.to_dict()["checks"][0]["value"]["found"] == value


@pytest.mark.heavy
@pytest.mark.parametrize("name", WRONG)
def test_tune_never_picks_a_wrong_output(simulate, name):
    report = tune(["true"], **simulate(name, *WRONG[name][:2]))
    assert report.best.threads != 1
    assert 1 in [each.threads for each in report.rejected]


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_output_passes(simulate, name):
    assert verify(["true"], **simulate(name, *HEALTHY[name])).conclusion in ("identical", "rounding drift", "varies")


@pytest.mark.heavy
@pytest.mark.parametrize("name", HEALTHY)
def test_tune_accepts_a_healthy_output(simulate, name):
    assert tune(["true"], **simulate(name, *HEALTHY[name])).best.threads == 1


def test_a_residual_points_at_the_tolerance_that_accepts_it(simulate):
    options = simulate("residual", "x 0.5000001 r 2.2e-16", "x 0.5000002 r -8.9e-16")
    check = verify(["true"], **options).to_dict()["checks"][0]
    assert (check["verdict"], check["cause"]) == ("wrong", "near-zero")
    assert "--atol 1e-14 --rtol 0.001" in check["notes"][0]
    assert verify(["true"], atol=1e-14, rtol=0.001, **options).conclusion == "rounding drift"


@pytest.mark.parametrize(("found", "is_hinted"), [("0.52", True), ("0.91", False)])
def test_a_difference_of_a_few_percent_points_at_rtol(simulate, found, is_hinted):
    assert ("--rtol" in str(verify(["true"], **simulate("loss", "loss 0.51", f"loss {found}")))) == is_hinted


def test_a_race_is_found_beside_noise(simulate):
    report = verify(["true"], **simulate("race", "fit {random} hits {pid}", "fit {random} hits 100000"))
    assert report.conclusion == "wrong"
    assert "race" in report.present.judgement.notes[0]


def test_a_race_is_found_in_a_count_with_separators(simulate):
    report = verify(["true"], **simulate("race.csv", 'k,hits\na,"1,000,{group}"', 'k,hits\na,"2,000,000"'))
    assert "race" in report.present.judgement.notes[0]


@pytest.mark.parametrize("output_format", ["text", "markdown", "html"])
def test_every_format_marks_the_value_unless_it_is_redacted(simulate, output_format):
    report = verify(["true"], **simulate("marked", *changed("kept 9 of @ rows", "120", "118")[:2]))
    lines = report.render(output_format, redact=False).splitlines()
    found = next(index for index, line in enumerate(lines) if "118 rows" in line)
    assert lines[found + 1].index("^^^") == lines[found].index("118")
    assert "--no-redact shows" in report.render(output_format, redact=True)


def test_redaction_keeps_a_note_without_its_place(simulate):
    report = verify(["true"], **simulate("secret.txt", "best nan"), check_files=["secret.txt"])
    assert report.to_dict()["present"]["notes"] == ["a value is NaN, in secret.txt, line 1"]
    assert report.redacted().to_dict()["present"]["notes"] == ["a value is NaN"]


@pytest.mark.parametrize("output_format", ["text", "json", "markdown", "html"])
@pytest.mark.parametrize("redact", [False, True])
def test_every_format_lists_what_was_ignored(simulate, output_format, redact):
    options = simulate("noise", "secret {random}\npool {threads}\ntook 3 s\nloss 0.5")
    for experiment in (verify, tune):
        text = " ".join(experiment(["true"], **options).render(output_format, redact=redact).split())
        assert all(word in text for word in ("varied", "thread", "line 1", "line 2", "line 3"))
        assert ("secret" in text) != redact


def test_the_report_points_at_the_value_and_at_a_fixed_count(simulate):
    text = str(verify(["true"], **simulate("marked", *changed("took {random} s 精度 @ of 9", "0.95", "0.87")[:2])))
    assert f"\n    {'':10}{'':18}^^^^\n" in text
    assert "`unspin run --threads 2`" in " ".join(text.split())
    assert verify(["true"], **simulate("steady", "x 0.5")).advice is None


def test_drift_without_evidence_is_called_that_and_rtol_accepts_it(simulate):
    options = simulate("energy", "E -1523.40718822915", "E -1522.51730114862")
    text = " ".join(str(verify(["true"], **options)).split())
    assert "not shown to be harmless" in text
    assert "--rtol 0.001" in text
    assert verify(["true"], rtol=0.001, **options).conclusion == "rounding drift"


def test_the_headline_names_what_was_not_exercised(simulate):
    report = verify(["true"], **simulate("steady", "x 0.5"))
    headline = " ".join(str(report).partition("\n\n")[0].split())
    assert headline.startswith("Partly checked")
    assert "Not exercised: dynamic teams, team limit" in headline
    report.checks = [check for check in report.checks if check.verdict == "identical"]
    assert str(report).startswith("Identical")
