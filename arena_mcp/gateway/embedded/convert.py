"""Converts SmolLM2's safetensors to 8-bit GGUF, one tensor at a time, using numpy."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from arena_mcp.domain.errors import ArenaError

ProgressCallback = Callable[[str, int, int, str], None]
"""Called with a description, the amount done, the total and the unit."""

_STORED = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_Q8 = gguf.GGMLQuantizationType.Q8_0
_BLOCK, _BLOCK_BYTES = gguf.GGML_QUANT_SIZES[_Q8]
_STORED_BLOCK = np.dtype([("scale", "<f2"), ("values", "i1", _BLOCK)])
_BLOCKS_AT_ONCE = 2048
"""Few enough to stay in the processor's cache."""
_UNDER_HALF = np.nextafter(np.float32(0.5), np.float32(0))
"""Added to a magnitude before its fraction is dropped, this rounds halves away from zero, as llama.cpp does."""


@dataclass(frozen=True)
class Tensor:
    name: str
    file: Path
    offset: int
    shape: tuple[int, ...]
    dtype: str

    @property
    def quantised(self) -> bool:
        return len(self.shape) == 2 and self.shape[1] % _BLOCK == 0

    def load(self) -> NDArray[np.float32]:
        stored = np.fromfile(self.file, _STORED[self.dtype], math.prod(self.shape), offset=self.offset)
        if self.dtype == "BF16":
            stored = np.left_shift(stored, 16, dtype=np.uint32).view(np.float32)
        return stored.astype(np.float32, copy=False).reshape(self.shape)


def read_config(folder: Path, name: str) -> dict[str, Any]:
    """Refuses other model families, which would load with the wrong tokenizer or rotation and produce nonsense."""
    try:
        config: dict[str, Any] = _json(folder / "config.json")
        splitters = [step["type"] for step in _json(folder / "tokenizer.json")["pre_tokenizer"]["pretokenizers"]]
        if config["model_type"] == "llama" and not config.get("rope_scaling") and splitters == ["Digits", "ByteLevel"]:
            return config
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        pass
    raise ArenaError(
        f"{name} has no GGUF file, and only SmolLM2 models with a config.json and tokenizer.json can be converted. "
        "Set EMBEDDED_MODEL to a GGUF build of it."
    )


def convert(folder: Path, target: Path, name: str, progress: ProgressCallback) -> None:
    config = read_config(folder, name)
    writer = gguf.GGUFWriter(target, "llama")
    try:
        tensors = [tensor for file in sorted(folder.glob("*.safetensors")) for tensor in _tensors(file)]
        _describe(writer, config, name)
        _add_vocabulary(writer, folder, config["vocab_size"])
        _write_header(writer, tensors, config["num_hidden_layers"])
        for done, tensor in enumerate(tensors):
            progress(f"Converting {name}", done, len(tensors), "tensors")
            values = _rotated(tensor.name, tensor.load(), config)
            writer.write_tensor_data(quantise(values) if tensor.quantised else values)
        progress(f"Converting {name}", len(tensors), len(tensors), "tensors")
    except (ValueError, KeyError, OverflowError, MemoryError) as error:
        raise ArenaError(f"The weights in {folder} are damaged ({error}). Download them again.") from None
    finally:
        writer.close()


def quantise(values: NDArray[np.float32]) -> NDArray[np.uint8]:
    """The bytes that `gguf.quantize` gives for Q8_0, in a fraction of its time."""
    blocks = values.reshape(-1, _BLOCK)
    stored = np.empty(len(blocks), _STORED_BLOCK)
    for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
        part = slice(start, start + _BLOCKS_AT_ONCE)
        columns = blocks[part].T.copy()  # numpy is slow along rows as short as a block.
        scales = np.abs(columns).max(axis=0) / 127
        columns *= np.reciprocal(scales, out=np.zeros_like(scales), where=scales != 0)
        columns += np.copysign(_UNDER_HALF, columns)
        stored["scale"][part], stored["values"][part] = scales, columns.astype(np.int8).T
    return stored.view(np.uint8).reshape(len(values), -1)


def _tensors(file: Path) -> list[Tensor]:
    with file.open("rb") as opened:
        length = int.from_bytes(opened.read(8), "little")
        header = json.loads(opened.read(length))
    return [
        Tensor(name, file, 8 + length + entry["data_offsets"][0], tuple(entry["shape"]), entry["dtype"])
        for name, entry in header.items()
        if name != "__metadata__"
    ]


def _describe(writer: Any, config: dict[str, Any], name: str) -> None:
    writer.add_name(name)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config.get("rope_parameters", config)["rope_theta"])


def _add_vocabulary(writer: Any, folder: Path, size: int) -> None:
    tokenizer = _json(folder / "tokenizer.json")
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    texts, kinds = zip(*(tokens.get(n, (f"[PAD{n}]", gguf.TokenType.UNUSED)) for n in range(size)), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(list(texts))
    writer.add_token_types(list(kinds))
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def _write_header(writer: Any, tensors: list[Tensor], layers: int) -> None:
    """A GGUF file lists all its tensors before any of their data."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for tensor in tensors:
        name = names[tensor.name.removesuffix(".weight")] + ".weight"
        values = math.prod(tensor.shape)
        size, kind = (values // _BLOCK * _BLOCK_BYTES, _Q8) if tensor.quantised else (values * 4, None)
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()


def _rotated(name: str, values: NDArray[np.float32], config: dict[str, Any]) -> NDArray[np.float32]:
    """Reorders for rotary embeddings: Transformers pairs the two halves of each head, llama.cpp adjacent values."""
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}.get(name.split(".")[-2])
    return values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape) if heads else values


def _json(file: Path) -> Any:
    return json.loads(file.read_bytes())
