"""Tiny models and tables, made on the spot."""

import json

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film", "very"]
BERT = {
    "dtype": "float32",
    "model_type": "bert",
    "hidden_size": 12,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 20,
    "vocab_size": len(WORDS),
    "max_position_embeddings": 64,
}
# A safetensors file without tensors: a real run then initialises all weights anew.
NO_WEIGHTS = "0" + "\0" * 7 + '{"__metadata__":{"format":"pt"}}'.ljust(ord("0"))


def bert_files(folder="bert", **settings):
    return {
        f"{folder}/config.json": json.dumps(BERT | settings),
        f"{folder}/vocab.txt": "\n".join(WORDS) + "\n",
        f"{folder}/model.safetensors": NO_WEIGHTS,
    }


def customers(rows=60):
    """Three number columns, two of text, and three classes."""
    lines = (
        f"{row},{20 + row % 37}.5,{row * 3 % 11},{'abc'[row % 3]}town,secret{row},{row % 3}"
        for row in range(rows)
    )
    return "\n".join(["id,age,visits,city,name,label", *lines]) + "\n"
