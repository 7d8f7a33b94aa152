"""Small seeded video transformers, saved by transformers itself with their processors."""

import torch

SIZE = 32
_OFFICIAL_NAMES = {
    "timesformer.": "model.",
    "classifier.": "model.head.",
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.time_embeddings": "time_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "encoder.layer": "blocks",
    "layernorm_before": "norm1",
    "layernorm_after": "norm2",
    "temporal_layernorm": "temporal_norm1",
    "model.layernorm": "model.norm",
    "attention.attention.qkv": "attn.qkv",
    "attention.output.dense": "attn.proj",
    "temporal_dense": "temporal_fc",
    "intermediate.dense": "mlp.fc1",
    "output.dense": "mlp.fc2",
}


def official_key(key):
    """The official TimeSformer's name for a key of the Hugging Face one."""
    for ours, theirs in _OFFICIAL_NAMES.items():
        key = key.replace(ours, theirs)
    return key


def small_network(model_type, frames, names=("stir", "chop", "wash")):
    import transformers

    common = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 1, "id2label": dict(enumerate(names))}
    if model_type == "vjepa2":
        predictor = {"pred_hidden_size": 24, "pred_num_attention_heads": 1, "pred_num_hidden_layers": 1}
        own = {"crop_size": SIZE, "frames_per_clip": frames, "num_pooler_layers": 1, **predictor}
    else:
        own = {"image_size": SIZE, "num_frames": frames, "intermediate_size": 256}
    config = transformers.AutoConfig.for_model(model_type, **common, **own)
    network = transformers.AutoModelForVideoClassification.from_config(config).eval()
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in network.parameters():  # biases and time embeddings too, which start at zero
            parameter.copy_(parameter.eq(1) + 0.1 * torch.randn(parameter.shape, generator=generator))
    return network


def save_small(folder, model_type, frames=8, **options):
    """Gives the network and its processor, whose mean and std are nobody's defaults."""
    import transformers

    kinds = {"timesformer": "Timesformer", "videomae": "VideoMAE", "vjepa2": "VJEPA2"}
    processor = getattr(transformers, f"{kinds[model_type]}VideoProcessor")(
        size={"shortest_edge": 36},
        crop_size={"height": SIZE, "width": SIZE},
        image_mean=[0.3, 0.4, 0.6],
        image_std=[0.2, 0.3, 0.25],
    )
    network = small_network(model_type, frames, **options)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return network, processor
