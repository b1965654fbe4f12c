"""Turns a line of phonemes into speech with a Piper voice, which runs whole, from phoneme ids to samples.

It needs huggingface_hub and numpy, and downloads 60 MB. `espeak-ng -q --ipa "Hello"` prints phonemes.
"""

import argparse
import json
import unicodedata
import wave
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import fuse_graph

REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
START, GAP, END = "^", "_", "$"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("phonemes", help="in the International Phonetic Alphabet")
    parser.add_argument("-o", "--output", type=Path, default="speech.wav", help="default: speech.wav")
    parser.add_argument("--seed", type=int, help="makes the speech the same each time")
    arguments = parser.parse_args()

    settings = json.loads(Path(hf_hub_download(REPOSITORY, f"{VOICE}.json")).read_bytes())
    numbers = settings["phoneme_id_map"]
    phonemes = unicodedata.normalize("NFD", " ".join(arguments.phonemes.split()))
    if unknown := sorted(set(phonemes) - set(numbers)):
        parser.error(f"the voice has no phonemes {' '.join(unknown)}")
    # The voice was trained with a gap between every two symbols.
    ids = [number for symbol in GAP.join([START, *phonemes, END]) for number in numbers[symbol]]
    scales = [settings["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]

    voice = fuse_graph.load(hf_hub_download(REPOSITORY, VOICE))
    inputs = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": np.array(scales)}
    (samples,) = voice.run(inputs, seed=arguments.seed)

    rate = settings["audio"]["sample_rate"]
    with wave.open(str(arguments.output), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    print(f"{arguments.output}: {samples.size / rate:.1f} seconds")


if __name__ == "__main__":
    main()
