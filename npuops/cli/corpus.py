"""npuops review."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from .common import print_json, protect_inputs
from .ctc import add_alignment_options, add_model_options

_OUTPUTS = ".csv", ".json", ".html"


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
    add_alignment_options(parser, "FOLDER")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help="write the report as .csv or .json, or the debugger as .html",
    )
    parser.set_defaults(run=_review)


def _review(options: Namespace) -> int:
    from .._util.names import TABLE_SUFFIXES, files_in, pair_names
    from ..ctc import review_corpus

    folder, output = options.folder, options.output
    listing = options.transcripts or options.text_file
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; for one file, use npuops align")
    if output and output.suffix.lower() not in _OUTPUTS:
        raise ValueError(f"{output.name} has no known suffix; use {', '.join(_OUTPUTS)}")
    if output and not output.parent.is_dir():  # Before the work, which may take minutes.
        raise ValueError(
            f"the folder {output.parent} does not exist; create it, or write elsewhere"
        )
    protect_inputs(output, listing, options.vocab)

    shared = {name: getattr(options, name) for name in ("vocab", "blank", "ignore")}
    shared["spoken"] = dict(options.spoken)
    if output and output.suffix.lower() == ".html":
        from ..workbook.debugger import debug_ctc

        media = "audio", "image", "padded_width", "frame_seconds"
        view = debug_ctc(
            folder, listing, **shared, **{name: getattr(options, name) for name in media}
        )
        corpus = view.corpus
        view.save(output)
    else:
        corpus = review_corpus(folder, listing, **shared)
        if output:
            tables = files_in(folder, TABLE_SUFFIXES)  # Any of them may hold emissions.
            read = pair_names([item.name for item in corpus.items], list(tables)).values()
            protect_inputs(output, *(tables[name] for name in read if isinstance(name, str)))
            corpus.save(output)
    if options.json:
        print_json(corpus.as_data())
    else:
        print(corpus, *([f"Wrote {output}"] if output else []), sep="\n")
    return 0 if corpus.ok else 1
