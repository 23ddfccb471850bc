"""Tiny models of other families, with random weights and their own processors."""

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers

from benchmarks.rig.random_models import TINY
from seesay_models.decoder.processor import without_video

WORDS = ["a", "the", "person", "car", "is", "are", "walking", "parked", "on", "in", "street", "room"]
TEXT = TINY | {"num_key_value_heads": 1, "head_dim": 32, "initializer_range": 0.3}


def _template(picture, guard=""):
    return (
        f"{{% for turn in messages %}}{guard}{{% for part in turn.content %}}"
        f"{{% if part.type == 'image' %}}{picture}{{% else %}}{{{{ part.text }}}}{{% endif %}}"
        "{% endfor %}{% endfor %}"
    )


def _tokenizer(**special):
    tokens = ["<pad>", "<end>", "<start>", "<unknown>", *special.values(), *WORDS]
    tokenizer = Tokenizer(models.WordLevel({token: at for at, token in enumerate(tokens)}, "<unknown>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    usual = {"pad_token": "<pad>", "eos_token": "<end>", "bos_token": "<start>", "unk_token": "<unknown>"}
    return hf.PreTrainedTokenizerFast(tokenizer_object=tokenizer, extra_special_tokens=special, **usual)


def _saved(folder, kind, config, processor):
    torch.manual_seed(0)
    kind(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def write_qwen(folder):
    marks = {"image": "<|image_pad|>", "video": "<|video_pad|>"}
    marks |= {"vision_start": "<|vision_start|>", "vision_end": "<|vision_end|>"}
    tokenizer = _tokenizer(**{f"{name}_token": mark for name, mark in marks.items()})
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [6, 5, 5], "mrope_interleaved": True}
    vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 64, "num_heads": 2, "out_hidden_size": 64}
    config = hf.Qwen3VLConfig(
        text_config=TEXT | {"vocab_size": len(tokenizer), "rope_parameters": rope},
        vision_config=vision | {"deepstack_visual_indexes": [0]},
        **{f"{name}_token_id": tokenizer.convert_tokens_to_ids(mark) for name, mark in marks.items()},
    )
    processor = without_video(hf.Qwen3VLProcessor)(
        hf.Qwen2VLImageProcessor(patch_size=16, size={"shortest_edge": 64**2, "longest_edge": 128**2}),
        tokenizer,
        chat_template=_template("<|vision_start|><|image_pad|><|vision_end|>"),
    )
    return _saved(folder, hf.Qwen3VLForConditionalGeneration, config, processor)


def write_gemma(folder, takes_one_picture=False):
    tokenizer = _tokenizer(boi_token="<boi>", eoi_token="<eoi>", image_token="<image>")
    config = hf.Gemma3Config(
        text_config=TEXT | {"vocab_size": len(tokenizer)},
        vision_config=TINY | {"image_size": 64, "patch_size": 16},
        mm_tokens_per_image=4,
        **{f"{name}_token_index": getattr(tokenizer, f"{name}_token_id") for name in ("boi", "eoi", "image")},
    )
    guard = "{% if turn.content[2] %}{{ raise_exception('One picture.') }}{% endif %}" * takes_one_picture
    pictures = hf.Gemma3ImageProcessor(size={"height": 64, "width": 64})
    processor = hf.Gemma3Processor(pictures, tokenizer, chat_template=_template("<boi>", guard), image_seq_length=4)
    return _saved(folder, hf.Gemma3ForConditionalGeneration, config, processor)


def write_rt_detr(folder):
    backbone = hf.RTDetrResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16, 24, 32], depths=[1] * 4, out_indices=[2, 3, 4]
    )
    config = hf.RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=[16, 24, 32],
        decoder_in_channels=[32] * 3,
        id2label={0: "person", 1: "motorbike", 2: "car"},
        num_queries=10,
        decoder_layers=1,
        **dict.fromkeys(("d_model", "encoder_hidden_dim", "encoder_ffn_dim", "decoder_ffn_dim"), 32),
    )
    return _saved(
        folder, hf.RTDetrForObjectDetection, config, hf.RTDetrImageProcessor(size={"height": 128, "width": 128})
    )
