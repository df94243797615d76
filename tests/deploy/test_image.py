"""Catches a build context that has fallen behind, without the compile that building the image takes."""

import re
import tomllib

from host import ROOT


def test_the_build_context_holds_what_cargo_reads():
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    context = [ROOT / rule[1:] for rule in rules if rule.startswith("!")]
    manifest = tomllib.loads((ROOT / "Cargo.toml").read_text())

    needed = [
        ROOT / "Cargo.toml",
        ROOT / "Cargo.lock",
        *ROOT.glob("build.rs"),
        ROOT / manifest["lib"]["path"],
    ]
    for kind, folder in {"bin": "src", "bench": "benches", "example": "examples", "test": "tests"}.items():
        needed += [ROOT / target.get("path", folder) for target in manifest.get(kind, [])]
    embedded = [
        (source.parent / path).resolve()
        for source in ROOT.glob("services/**/*.rs")
        if source.stem != "tests" and source.parent.name != "tests"
        for path in re.findall(r'include_(?:str|bytes)!\(\s*(?:concat!\(\s*)?"([^"]+)"', source.read_text())
    ]
    assert embedded
    assert [path for path in needed + embedded if not any(map(path.is_relative_to, context))] == []
