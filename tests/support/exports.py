"""Run `rackcast-export import` on small exports."""

import csv

import pytest

from rackcast.export.cli import main

SITE = '[site]\nname = "hall"\n[[crac]]\nid = "crac1"\n[[rack]]\nid = "A1"\n[[rack]]\nid = "A2"\n'


class Importer:
    def __init__(self, folder, capsys):
        self.folder, self._capsys = folder, capsys
        (folder / "site.toml").write_text(SITE)

    def run(self, files, *options, mapping=None):
        """`files` is one CSV's text or bytes, or {name: text, bytes, or None for a file that is there}."""
        files = files if isinstance(files, dict) else {"export.csv": files}
        if mapping:
            (self.folder / "map.toml").write_text(mapping)
            options = (*options, "--mapping", self.folder / "map.toml")
        for name, content in files.items():
            if content is not None:
                (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        places = ["--config", self.folder / "site.toml", "--out", self.folder / "out.csv"]
        status = main(["import", *map(str, (*places, *options, *(self.folder / name for name in files)))])
        self.said = self._capsys.readouterr().err
        return status

    def text(self, *args, **options):
        assert self.run(*args, **options) == 0, self.said
        return (self.folder / "out.csv").read_text()

    def columns(self, *args, **options):
        heading, *rows = csv.reader(self.text(*args, **options).splitlines())
        return dict(zip(heading, map(list, zip(*rows, strict=True)), strict=True))

    def refusal(self, *args, **options):
        assert self.run(*args, **options) == 1
        return self.said


@pytest.fixture
def importer(tmp_path, capsys):
    return Importer(tmp_path, capsys)
