"""npuops align and npuops diagnose."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from .._util.files import TextFile, read_text_file
from .common import print_json, protect_inputs

_OUTPUTS = (".json", ".csv", ".ctm", ".srt", ".vtt", ".TextGrid", ".jsonl", ".png", ".html")


def _add_inputs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="emissions: .npy, .npz, .json or delimited text"
    )
    text = parser.add_mutually_exclusive_group()
    text.add_argument("--text", help="the transcript")
    text.add_argument("--text-file", type=Path, metavar="FILE", help="a file with the transcript")
    add_model_options(parser)


def add_model_options(parser: ArgumentParser) -> None:
    """Add the options that every CTC command takes."""
    parser.add_argument(
        "--vocab", type=Path, metavar="FILE", help="the vocabulary, as the model's toolkit wrote it"
    )
    parser.add_argument(
        "--blank", type=int, help="the blank's class (default: from the vocabulary)"
    )
    parser.add_argument(
        "--ignore",
        action="extend",
        type=lambda words: words.replace(",", " ").split(),
        metavar="WORDS",
        help="fillers that may be in the text or the speech alone, as um,uh; may be repeated",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_alignment_options(parser: ArgumentParser, media: str) -> None:
    """Add the options of the commands that align. `media` names what --audio and --image take."""

    def pair(argument: str) -> tuple[str, str]:
        written, equals, said = argument.rpartition("=")
        if not (written and equals):
            raise ArgumentTypeError(f"{argument!r} is not of the form Mr.=mister")
        return written, said

    parser.add_argument(
        "--spoken",
        type=pair,
        action="append",
        default=[],
        metavar="TEXT=SAID",
        help="how some text is said; may be repeated",
    )
    parser.add_argument("--audio", type=Path, metavar=media, help="what the model heard")
    parser.add_argument("--image", type=Path, metavar=media, help="what the model read")
    parser.add_argument(
        "--padded-width", type=int, metavar="PIXELS", help="the width that --image was padded to"
    )
    parser.add_argument(
        "--frame-seconds",
        type=float,
        metavar="S",
        help="a frame's length (default: the audio's length over the frames)",
    )


def add_to(commands: Any) -> None:
    """Add both commands."""
    epilog = (
        "An .npz or .json FILE may also hold vocab, transcript, blank, frame_seconds, targets, "
        "input_lengths and target_lengths."
    )
    parser = commands.add_parser("align", help="align a transcript to CTC emissions", epilog=epilog)
    _add_inputs(parser)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="OUT", help=f"write {', '.join(_OUTPUTS)}"
    )
    add_alignment_options(parser, "FILE")
    parser.add_argument(
        "--strict", action="store_true", help="force all of the text onto all of the speech"
    )
    parser.set_defaults(run=_align)
    parser = commands.add_parser(
        "diagnose", help="name the mistake in a CTC call; exit 1 on an error", epilog=epilog
    )
    _add_inputs(parser)
    parser.set_defaults(run=_diagnose)


def _read(options: Namespace, text_file: TextFile | None) -> tuple[Any, Any, dict[str, Any]]:
    """Return the emissions, the transcript and the other arguments. Options override the file."""
    from ..ctc.io.emissions_file import read_emissions_file
    from ..ctc.text.listings import read_listings

    text = text_file.text if text_file else options.text
    scores, stored = read_emissions_file(
        options.file, options.vocab and read_listings(options.vocab), text
    )
    given = {
        "transcript": text,
        "ignore": options.ignore,
        "blank": options.blank,
        "frame_seconds": getattr(options, "frame_seconds", None),
    }
    arguments = stored | {name: value for name, value in given.items() if value is not None}
    if given["transcript"] is not None:
        arguments["targets"], arguments["target_lengths"] = given["transcript"], None
    transcript = arguments.pop("targets", arguments.pop("transcript", None))
    if transcript is None or (isinstance(transcript, str) and not transcript.strip()):
        raise ValueError("there is no transcript; pass --text, or a --text-file that is not empty")
    if isinstance(transcript, str) and "vocab" not in arguments:
        raise ValueError("text needs the model's vocabulary; pass --vocab")
    return scores, transcript, arguments


def _align(options: Namespace) -> int:
    from .._util.audio import fit_to_frames, read_audio
    from ..ctc.batch import read_batch
    from ..ctc.edits import review_alignment

    output = options.output
    if output and output.suffix.lower() not in map(str.lower, _OUTPUTS):
        raise ValueError(f"{output.name} has no known suffix; use {', '.join(_OUTPUTS)}")
    inputs = options.file, options.vocab, options.text_file, options.audio, options.image
    protect_inputs(output, *inputs)
    text_file = options.text_file and read_text_file(options.text_file)
    scores, transcript, arguments = _read(options, text_file)
    arguments |= {"spoken": dict(options.spoken), "strict": options.strict}
    source, *others = read_batch(scores, transcript, **arguments).sources
    if others:
        raise ValueError(
            f"{options.file} holds a batch of {1 + len(others)}; align one item at a time"
        )
    source, audio = source.resolved(), options.audio and read_audio(options.audio)
    if audio:
        audio, seconds = fit_to_frames(audio, len(source.emissions), source.frame_seconds)
        source = replace(source, frame_seconds=seconds)
    alignment = source.aligned(source.transcript, progress=True)
    if output and output.suffix.lower() in (".png", ".html"):
        from ..workbook.debugger.examined import Given
        from ..workbook.debugger.state import Debugger

        item = Given(source, audio, options.image, padded_width=options.padded_width)
        Debugger([item], text_file, alignment).save(output)
    elif output:
        alignment.save(output)
    review = review_alignment(alignment)
    if options.json:
        edits, unchecked = [*map(asdict, review.edits)], [*map(asdict, review.unchecked)]
        print_json(alignment.as_data() | {"edits": edits, "unchecked": unchecked})
    else:
        print(alignment, review, *([f"Wrote {output}"] if output else []), sep="\n")
    return 0


def _diagnose(options: Namespace) -> int:
    from ..ctc import diagnose

    text_file = options.text_file and read_text_file(options.text_file)
    scores, targets, arguments = _read(options, text_file)
    lengths = arguments.get("input_lengths"), arguments.get("target_lengths")
    keywords = {name: arguments.get(name) for name in ("blank", "vocab", "ignore")}
    result = diagnose(scores, targets, *lengths, **keywords)
    if options.json:
        findings = [*map(asdict, result.findings)]
        print_json(
            {
                "ok": result.ok,
                "findings": findings,
                "items": [*map(asdict, result.items)],
                "hidden": result.hidden,
            }
        )
    else:
        print(result)
    return int(not result.ok)
