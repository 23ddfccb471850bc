"""How often int8 with cached patches picks transformers' own next token, on consecutive decode points."""

import itertools
from statistics import mean

from benchmarks.rig.baseline import Baseline
from benchmarks.rig.footage import frames_of, machine, parser_with_data, resampled, scene
from seesay_models.decoder.decoder import QUESTION
from seesay_models.decoder.generation import MAX_TOKENS
from seesay_models.decoder.smolvlm import SmolVlmDecoder
from seesay_models.options import CPU_DECODER, ModelOptions
from seesay_models.runtime.network import Runtime

DECODE_POINTS_PER_S = 2
# Each from just before something comes into view: (scene, from second).
STRETCHES = [("one-by-one-person-detection", 5), ("bottle-detection", 10), ("car-detection", 13)]


def main() -> None:
    parser = parser_with_data(__doc__)
    parser.add_argument("--points", type=int, default=30, help="decode points a scene")
    arguments = parser.parse_args()
    print(machine())
    runtime = Runtime.start(ModelOptions())
    decoder, baseline = (
        SmolVlmDecoder(CPU_DECODER, runtime),
        Baseline(runtime.folder.source(CPU_DECODER), runtime.hardware),
    )
    all_agreed: list[bool] = []
    for name, from_s in STRETCHES:
        points = resampled(frames_of(scene(arguments.data, name)), DECODE_POINTS_PER_S)
        first = from_s * DECODE_POINTS_PER_S
        patches, agreed, shares = decoder.new_patch_cache(), [], []
        for frame in itertools.islice(points, first, first + arguments.points):
            expected = baseline.continuation(frame.pixels, QUESTION, MAX_TOKENS)
            _, logits = decoder.draft_logits(patches.encode(frame.pixels), [expected[:-1]])
            agreed += [ours == theirs for ours, theirs in zip(logits.argmax(-1).tolist(), expected, strict=True)]
            shares.append(patches.recomputed_share)
        print(f"{name}: {mean(agreed):.1%} of {len(agreed)} tokens, {mean(shares):.0%} of patches recomputed")
        all_agreed += agreed
    print(f"All: {mean(all_agreed):.1%} of {len(all_agreed)} tokens")


if __name__ == "__main__":
    main()
