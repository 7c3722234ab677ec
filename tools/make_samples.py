"""Compute the bundled clips' emissions again. It needs torch, transformers and a model download.

Usage: python tools/make_samples.py [--check]
With --check nothing is written, and the largest difference from the bundled logits is printed.
"""

import argparse

import numpy as np
import torch
from transformers import AutoModelForCTC, AutoProcessor

from npuops import samples

MODEL = "facebook/wav2vec2-base-960h"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    processor, model = AutoProcessor.from_pretrained(MODEL), AutoModelForCTC.from_pretrained(MODEL)
    for name in samples.NAMES:
        clip = samples.speech(name)
        inputs = processor(clip.audio.samples, sampling_rate=clip.audio.rate, return_tensors="pt")
        with torch.inference_mode():
            logits = model(**inputs).logits[0].numpy()
        print(f"{name}: the logits differ by at most {np.abs(logits - clip.emissions).max():.1e}")
        if not check:
            np.savez_compressed(
                samples.FOLDER / f"{name}.npz",
                logits=logits,
                transcript=clip.text,
                vocab=processor.tokenizer.convert_ids_to_tokens(range(logits.shape[1])),
                frame_seconds=model.config.inputs_to_logits_ratio / clip.audio.rate,
                blank=processor.tokenizer.pad_token_id,
            )


if __name__ == "__main__":
    main()
