import csv
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import rayward
from rayward.runs import labels
from rayward.runs.folder import RunFolder
from tests.support.processes import rayward as command
from tests.support.stopped_run import stopped_run

ANSWERS = [("=cmd|' /C calc'!A0", "first"), ('Zoë, "Z"', "tie"), ('Zoë, "Z"', "skip")]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return stopped_run(tmp_path_factory.mktemp("labels") / "run", questions=5, answers=ANSWERS)


@pytest.fixture(scope="module")
def exported(source):
    assert command("labels", "export", source, source.parent / "labels.zip").returncode == 0
    return source.parent / "labels.zip"


def contents(where):
    return [
        vars(label) | {"segments": [(s.frames.tolist(), s.actions.tolist(), s.terminated) for s in label.segments]}
        for label in rayward.load_labels(where)
    ]


def test_labels_move_whole_and_importing_twice_changes_nothing(source, exported, tmp_path):
    run = stopped_run(tmp_path / "run", questions=0)
    assert [command("labels", "import", run, exported).stdout for _ in range(2)] == ["3 new labels\n", "0 new labels\n"]
    assert contents(run) == contents(exported) == contents(source)
    assert [(label["labeller"], label["choice"]) for label in contents(run)] == ANSWERS
    assert json.loads(command("labels", "stats", run, "--json").stdout)["labels"] == 3
    assert json.loads(command("status", run, "--json").stdout)["labels"] == 3


def test_the_csv_keeps_names_as_text(source, tmp_path):
    labels.export_labels(source, tmp_path / "answers.CSV")
    rows = list(csv.DictReader((tmp_path / "answers.CSV").open(encoding="utf-8-sig", newline="")))
    assert [(row["labeller"], row["choice"]) for row in rows] == [("'" + ANSWERS[0][0], "first"), *ANSWERS[1:]]


def test_labels_of_another_task_are_refused(exported, tmp_path):
    with pytest.raises(rayward.BadInputError, match="another task"):
        labels.import_labels(stopped_run(tmp_path / "run", 0, env="CartPole-v1"), exported)


def edited(manifest_edit):
    def edit(parts):
        manifest = json.loads(parts["manifest.json"])
        manifest_edit(manifest)
        parts["manifest.json"] = json.dumps(manifest)

    return edit


def spoil_last_segment(parts):
    name = [name for name in parts if name.startswith("segments/")][-1]
    arrays = safetensors.numpy.load(parts[name])
    parts[name] = safetensors.numpy.save(arrays | {"second.frames": arrays["second.frames"] * np.float32("nan")})


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (edited(lambda manifest: manifest.update(version=99)), "format version 99"),
        (edited(lambda manifest: manifest["labels"][2].update(choice="both")), "labels.2.choice"),
        (edited(lambda manifest: manifest["pairs"].pop()), "don't match"),
        (lambda parts: parts.pop([name for name in parts if name.startswith("clips/")][-1]), "no item named"),
        (spoil_last_segment, "does not fit"),
    ],
)
def test_a_wrong_file_is_refused_whole(exported, tmp_path, edit, cause):
    with zipfile.ZipFile(exported) as archive, zipfile.ZipFile(tmp_path / "wrong.zip", "w") as wrong:
        parts = {name: archive.read(name) for name in archive.namelist()}
        edit(parts)
        for name, content in parts.items():
            wrong.writestr(name, content)
    run = stopped_run(tmp_path / "run", questions=0)
    with pytest.raises(rayward.BadInputError, match=cause):
        labels.import_labels(run, tmp_path / "wrong.zip")
    assert rayward.load_labels(run) == []


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_damaged_file_is_refused_or_reads_the_same(exported, where, cut):
    content = bytearray(exported.read_bytes())
    content[int(where * len(content))] ^= 0x55
    damaged = exported.with_name("damaged.zip")
    damaged.write_bytes(content[: int(where * len(content))] if cut else content)
    try:
        read = contents(damaged)
    except rayward.BadInputError:
        return
    assert read == contents(exported)


@pytest.fixture
def unzipped(exported, tmp_path):
    shutil.unpack_archive(exported, tmp_path / "my labels")
    return tmp_path / "my labels"


@pytest.mark.parametrize("form", ["folder", "folder in a folder", "Finder", "Windows"])
def test_an_export_reads_the_same_unzipped_or_zipped_again(exported, unzipped, tmp_path, form):
    manifest = unzipped / "manifest.json"
    manifest.write_text(manifest.read_text(encoding="utf-8"), encoding="utf-8-sig")
    with zipfile.ZipFile(tmp_path / "again.zip", "w") as again:
        for file in filter(Path.is_file, unzipped.rglob("*")):
            name = file.relative_to(tmp_path)
            again.writestr(str(name).replace("/", "\\" if form == "Windows" else "/"), file.read_bytes())
            if form == "Finder":
                again.writestr(f"__MACOSX/{name.parent}/._{name.name}", b"metadata")
    where = {"folder": unzipped, "folder in a folder": tmp_path}.get(form, tmp_path / "again.zip")
    assert contents(where) == contents(exported)


def edit_first_label(folder, **changes):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    manifest["labels"][0] |= changes
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_changed_answer_replaces_the_old_one_once_for_the_fitter_and_for_later_imports(exported, unzipped, tmp_path):
    run, third = (stopped_run(tmp_path / name, questions=0) for name in ("run", "third"))
    for folder in (run, third):
        labels.import_labels(folder, exported)
    edit_first_label(unzipped, choice="second")
    said = [command("labels", "import", run, unzipped).stdout for _ in range(2)]
    assert said == ["0 new labels, 1 changed\n", "0 new labels\n"]
    assert [label.choice for label in rayward.load_labels(run)] == ["tie", "skip", "second"]
    ledger = labels.reopen_ledger(RunFolder(run))
    (added,), withdrawn = ledger.comparisons(ledger.changes[3:])
    assert (added.second_preferred, withdrawn) == (1, [rayward.load_labels(exported)[0].id])
    assert str(labels.import_labels(third, run)[0]) == "0 new labels, 1 changed"
    ledger.withdraw(added.label_id)
    assert "1 left out, having been undone" in str(labels.import_labels(run, unzipped)[0])


def test_other_segments_under_a_known_id_are_refused(exported, unzipped, tmp_path):
    labels.import_labels(run := stopped_run(tmp_path / "run", questions=0), exported)
    arrays = safetensors.numpy.load_file(file := next(unzipped.glob("segments/*")))
    safetensors.numpy.save_file(arrays | {"first.frames": arrays["first.frames"] + 1}, file)
    with pytest.raises(rayward.BadInputError, match="here already, with other segments"):
        labels.import_labels(run, unzipped)
