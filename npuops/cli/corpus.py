"""npuops review."""

from argparse import Namespace
from collections import Counter, defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any

from .common import print_json, protect_inputs
from .ctc import add_model_options, add_spoken_option

_ARRAYS, _TABLES = (".npy", ".npz"), (".json", ".csv", ".tsv", ".txt")


def add_to(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser(
        "review",
        help="list a corpus's worst transcripts first; exit 1 if any is wrong",
        epilog="Without TRANSCRIPTS, each file has to be an .npz that holds its own transcript.",
    )
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="a file of emissions for each id, as ID.npy"
    )
    parser.add_argument(
        "transcripts",
        type=Path,
        nargs="?",
        metavar="TRANSCRIPTS",
        help="ids and texts: Kaldi's text, JSON Lines or CSV",
    )
    parser.add_argument("--text-file", type=Path, metavar="FILE", help="the same as TRANSCRIPTS")
    add_model_options(parser)
    add_spoken_option(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help="write .csv or .json")
    parser.set_defaults(run=_review)


def _review(options: Namespace) -> int:
    from ..ctc.batch import sources_of
    from ..ctc.corpus import review_sources
    from ..ctc.io.transcripts_file import read_transcripts_file

    output, listing = options.output, options.transcripts or options.text_file
    if output and output.suffix.lower() not in (".csv", ".json"):
        raise ValueError(f"{output.name} has no known suffix; use .csv or .json")
    if output and not output.parent.is_dir():  # Before the work, which may take minutes.
        raise ValueError(
            f"the folder {output.parent} does not exist; create it, or write elsewhere"
        )
    files = _files_by_id(options.folder, exclude=[listing, options.vocab])
    rows = _paired(read_transcripts_file(listing) if listing else [], files, options.folder)
    if not any(isinstance(file, Path) for _, file, _ in rows):
        raise ValueError(f"{options.folder} holds no emissions for these ids; name each ID.npy")
    names, emissions, transcripts = map(list, zip(*rows, strict=True))
    protect_inputs(output, listing, options.vocab, *(e for e in emissions if isinstance(e, Path)))

    shared = {"vocab": options.vocab, "blank": options.blank, "spoken": dict(options.spoken)}
    corpus = review_sources(sources_of(emissions, transcripts, names=names, **shared), len(rows))
    if output:
        corpus.save(output)
    if options.json:
        print_json(corpus.as_data())
    else:
        print(corpus, *([f"Wrote {output}"] if output else []), sep="\n")
    return 0 if corpus.ok else 1


def _files_by_id(folder: Path, exclude: list[Path | None]) -> dict[str, list[Path]]:
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; for one file, use npuops align")
    others, files = {path.resolve() for path in exclude if path}, defaultdict(list)
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() in _ARRAYS + _TABLES and not hidden and path.resolve() not in others:
            files[path.stem].append(path)
    # A table beside an array of the same name is something else, such as its text.
    return {
        name: [path for path in paths if path.suffix.lower() in _ARRAYS] or paths
        for name, paths in files.items()
    }


def _paired(
    entries: list[tuple[str, Any]], files: dict[str, list[Path]], folder: Path
) -> list[tuple[str, Any, Any]]:
    """Each item's name, file and text. In the place of either may stand what is wrong with it."""
    rows: list[tuple[str, Any, Any]] = []
    counts, used = Counter(name for name, _ in entries), set()
    for name, text in entries:
        # A manifest names the recording, as clips/ID.wav.
        path = PureWindowsPath(name)
        found = files.get(name) or files.get(path.name) or files.get(path.stem, [])
        if len(found) > 1:
            found = [file for file in found if file.parent.name == path.parent.name] or found
        used.update(found)
        if isinstance(text, Exception):
            rows.append((name, text, None))
        elif counts[name] > 1:
            rows.append((name, ValueError(f"this id has {counts[name]} transcripts"), text))
        elif len(found) > 1:
            rows.append((name, ValueError(f"both {found[0]} and {found[1]} have this id"), text))
        else:
            missing = ValueError(f"{folder} has no file of emissions for this id")
            rows.append((name, found[0] if found else missing, text))
    suffixes = {*_ARRAYS, *(file.suffix.lower() for file in used)}
    return rows + [
        (name, file, None)
        for name, paths in files.items()
        for file in paths
        if file not in used and file.suffix.lower() in suffixes
    ]
