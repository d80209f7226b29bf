"""What leaves this machine: a shared app's link, and exports that hold no path of the host."""

import base64
import gzip
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from making import edit, kdviz_command, left_half, make_study, picture, save
from streamlit.testing.v1.util import patch_config_options

import kdviz
from kdviz.errors import without_folders
from kdviz.exports.formats import FORMATS
from kdviz.study.study import Study
from kdviz.ui.shell import admission
from kdviz.ui.shell.launch import VARIABLE, Launch
from kdviz.ui.shell.notices import shareable


def test_each_start_of_a_shared_app_has_a_token_of_its_own(monkeypatch):
    monkeypatch.setenv(VARIABLE, "{}")
    tokens = []
    monkeypatch.setattr(
        "streamlit.web.cli.main", lambda *_, **__: tokens.append(Launch.current().token)
    )
    for flags in (["--share", "--address", "127.0.0.1"],) * 2 + ([],):
        assert kdviz_command("app", *flags).code == 0
    assert tokens[0] != tokens[1] and len(tokens[0]) == 32 and tokens[2] is None


@pytest.mark.parametrize(
    ("address", "host"), [("127.0.0.1", "127.0.0.1"), ("::1", "[::1]"), ("0.0.0.0", "laptop")]
)
def test_the_link_names_an_address_that_others_can_open(monkeypatch, address, host):
    monkeypatch.setattr(admission.net_util, "get_internal_ip", lambda: "laptop")
    with patch_config_options({"server.address": address, "server.port": 8600}):
        assert admission.link("abc") == f"http://{host}:8600/?token=abc"


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("No file at /a b/c: d/e.pt or ['/a b/f.pt'].", "No file at e.pt or ['f.pt']."),
        ("/x/y z/a.pt and hf:/x/b differ.", "a.pt and hf:b differ."),
        (r"Cannot read C:\My runs\a.pt now.", "Cannot read a.pt now."),
        ("cats/old/a.png: a / b / c at https://x.org/a/b", None),
    ],
)
def test_folders_go_and_other_text_stays(message, shown):
    assert without_folders(message, [Path("/a b/c: d"), Path("/a b")]) == (shown or message)


def unpacked(file):
    """Return all the text of an export, with what it holds compressed."""
    if file.suffix == ".npz":
        return str([array.tolist() for array in np.load(file).values() if array.dtype.kind == "U"])
    text = file.read_text("utf-8")
    packed = re.findall(r"H4sI[\w+/=]+", text)
    return text + "".join(gzip.decompress(base64.b64decode(one)).decode() for one in packed)


def test_no_export_of_a_study_whose_files_are_amiss_holds_a_folder_of_the_host(
    tmp_path, monkeypatch
):
    study = make_study(tmp_path / "hush hush: one" / "my study")
    away = shutil.move(study / "student", tmp_path / "hush, [two] " / "run")
    photos = shutil.move(study / "photos", tmp_path / "hush 'three'")
    for number, label in enumerate(("ant", "bee")):
        save(picture(seed=5 + number), photos / "set" / label / "a.png")
        save(left_half(), photos / "set" / label / "a_mask.png")
    edit(study / "study.toml", 'checkpoints = "student"', f'checkpoints = "{away}"')
    edit(study / "study.toml", '"photos"', f'"{photos / "set"}"')
    edit(study / "study.toml", '"net.py:make"', f'"{study / "net.py"}:make"')
    save("no picture", photos / "set" / "ant" / "broken.png")
    save("no mask", photos / "set" / "bee" / "a_mask.png")
    (away / "epoch_0.pt").write_bytes((away / "epoch_0.pt").read_bytes()[:500])
    edit(study / "study.toml", 'checkpoints = "baseline"', 'checkpoints = "../hush gone/run"')
    assert "hush" in kdviz_command("measure", study, "--allow-code").err

    said, opened = {}, kdviz.open_study(study)
    for command, suffix in (*(("report", suffix) for suffix in FORMATS), ("site", ".htm")):
        assert kdviz_command(command, study, "--out", tmp_path / f"out{suffix}").code == 0
        said[suffix] = unpacked(tmp_path / f"out{suffix}")
    said["notebook"] = opened._repr_html_() + opened.findings()._repr_html_()
    names = ("--candidate", "student", "--reference", "teacher")
    said["gate"] = kdviz_command("gate", study, *names, "--json").out
    network = ("--model", f"{study / 'net.py'}:make", "--weights", study / "teacher.pt")
    image = (photos / "set" / "ant" / "a.png", "--size", 32, "--preset", "imagenet")
    said["map"] = kdviz_command("map", *image, *network, "--json").out
    monkeypatch.setenv(VARIABLE, json.dumps({"study": str(study), "token": "abc"}))
    said["visitor"] = " ".join(map(shareable, Study(study).problems))

    for name, text in said.items():
        assert text and "hush" not in text and tmp_path.name not in text, name
    assert all("epoch_0.pt" in said[name] for name in (".json", ".htm", "notebook", "visitor"))
    assert json.loads(said["map"])["model"] == "net.py:make"
