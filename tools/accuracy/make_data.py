"""Run real models on known texts, clean and degraded, for measure.py.

Usage: python tools/accuracy/make_data.py speech|ocr FOLDER [--checkpoint NAME] [--text FILE]
       [--font FILE] [--seed N]

speech needs torch, transformers and piper-tts. ocr needs rapidocr-onnxruntime, which holds
PP-OCRv4, and a Chinese font. Each condition becomes one .npz, as `u0`, `u1`, ... with the
`transcripts` and the `vocab`.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
RATE = 16_000
VOICES = ("en_US/ljspeech/medium", "en_US/john/medium", "en_GB/cori/high")
Conditions = Iterator[tuple[str, list[np.ndarray], list[str]]]


def voice(name: str) -> Callable[[str], np.ndarray]:
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    stem = f"en/{name}/{name.replace('/', '-')}.onnx"
    files = [hf_hub_download("rhasspy/piper-voices", stem + end) for end in ("", ".json")]
    speaker = PiperVoice.load(*files)

    def say(text: str) -> np.ndarray:
        sound = np.concatenate([part.audio_float_array for part in speaker.synthesize(text)])
        size = round(len(sound) * RATE / speaker.config.sample_rate)
        return np.pad(np.fft.irfft(np.fft.rfft(sound), size), RATE // 4)

    return say


def speech(texts: list[str], name: str, rng: np.random.Generator) -> Conditions:
    import torch
    from transformers import AutoModelForCTC, AutoProcessor

    processor = AutoProcessor.from_pretrained(name)
    model = AutoModelForCTC.from_pretrained(name, dtype=torch.float32)
    vocab = processor.tokenizer.convert_ids_to_tokens(range(model.config.vocab_size))
    voices = [voice(name) for name in VOICES]
    sounds = [voices[n % len(voices)](text) for n, text in enumerate(texts)]

    def hear(sound: np.ndarray) -> np.ndarray:
        inputs = processor(sound.astype("float32"), sampling_rate=RATE, return_tensors="pt")
        with torch.inference_mode():
            return model(**inputs).logits[0].numpy()

    def noisy(n: int, noise_kind: str, decibels: int) -> np.ndarray:
        sound = sounds[n]
        if noise_kind == "white":
            noise = rng.standard_normal(len(sound))
        else:
            others = rng.permutation([i for i in range(len(sounds)) if i != n])[:6]
            noise = sum(np.resize(np.roll(sounds[i], RATE * i // 3), len(sound)) for i in others)
        return sound + noise * sound.std() / noise.std() / 10 ** (decibels / 20)

    yield "speech clean", [hear(sound) for sound in sounds], vocab
    for decibels in (15, 10, 5, 0, -5, -15):
        kinds = ("white", "babble")
        clips = [hear(noisy(n, kinds[n % 2], decibels)) for n in range(len(sounds))]
        yield f"speech {decibels} dB", clips, vocab


def ocr(texts: list[str], font_file: str, rng: np.random.Generator) -> Conditions:
    import onnxruntime
    import rapidocr_onnxruntime
    from PIL import Image, ImageDraw, ImageFilter, ImageFont

    file = next(Path(rapidocr_onnxruntime.__file__).parent.glob("models/*v4_rec*.onnx"))
    model = onnxruntime.InferenceSession(file)
    vocab = model.get_modelmeta().custom_metadata_map["character"].splitlines()

    def read(text: str, blur: float) -> np.ndarray:
        font = ImageFont.truetype(font_file, int(rng.integers(28, 37)))
        image = Image.new("RGB", (round(font.getlength(text)) + 24, 48), "white")
        ImageDraw.Draw(image).text((12, 24), text, "black", font, anchor="lm")
        pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(blur)), "float32") / 127.5 - 1
        (probabilities,) = model.run(None, {"x": pixels.transpose(2, 0, 1)[None]})
        return np.log(probabilities[0].clip(1e-30)).astype("float16")

    yield "ocr clean", [read(text, 0) for text in texts], vocab
    for name, low, high in (("soft", 1.5, 2.5), ("blurred", 2.5, 4)):
        yield f"ocr {name}", [read(text, rng.uniform(low, high)) for text in texts], vocab


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["speech", "ocr"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--text", type=Path, help="a text a line, in place of the usual ones")
    parser.add_argument("--checkpoint", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--font", default="NotoSansCJK-Regular.ttc")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    usual = HERE / ("sentences.txt" if options.model == "speech" else "lines.txt")
    texts = (options.text or usual).read_text("utf-8").splitlines()
    rng = np.random.default_rng(options.seed)
    conditions = (
        speech(texts, options.checkpoint, rng)
        if options.model == "speech"
        else ocr(texts, options.font, rng)
    )
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, clips, vocab in conditions:
        arrays = {f"u{n}": clip for n, clip in enumerate(clips)}
        np.savez(options.folder / f"{name}.npz", transcripts=texts, vocab=vocab, **arrays)


if __name__ == "__main__":
    main()
