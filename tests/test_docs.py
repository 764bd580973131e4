"""Runs the manual's examples in order, as a reader would after `ontram demo`."""

import re
import shlex
import tomllib
from pathlib import Path

from ontram_tf import cli, workflow
from ontram_tf.study.definition import Study
from ontram_tf.study.other_cohorts import external_study

PAGES = ("study-file.md", "result-files.md", "new-patients.md", "python.md", "method.md")


def test_every_example_runs(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workflow.synthesise("ontram-demo", patients=100, shape=(16, 16, 12))
    text = "".join((root / "docs" / page).read_text(encoding="utf-8") for page in PAGES)
    names = {}
    for language, code in re.findall(r"```(\w*)\n(.*?)```", text, re.S):
        if language == "toml":
            Path("ontram-demo/mine.toml").write_text(code)
        elif language == "sh":
            for program, *arguments in map(shlex.split, code.splitlines()):
                assert program == "ontram"
                cli.app(arguments, standalone_mode=False)
        else:
            exec(code, names)
    assert Path("new.csv").read_text().startswith("model,id,observed,p_0")
    assert Path("above-1/report.html").exists()
    assert names["finished"].metrics["model"].nunique() == 5


def test_the_page_on_your_own_data_shows_a_valid_study(root):
    text = (root / "docs/your-data.md").read_text(encoding="utf-8")
    study = Study.parse(
        tomllib.loads("".join(re.findall(r"```toml\n(.*?)```", text, re.S))), "page"
    )
    assert study.channel_kinds == external_study(study).channel_kinds == ["dwi", "adc", "mask"]


def test_the_page_on_ct_shows_a_valid_study(root):
    (text,) = re.findall(
        r"```toml\n(.*?)```", (root / "docs/ct-studies.md").read_text("utf-8"), re.S
    )
    assert list(Study.parse(tomllib.loads(text), "page").used_sources) == ["cta"]


def test_links_lead_somewhere(root):
    for page in (root / "README.md", root / "results/README.md", *root.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
