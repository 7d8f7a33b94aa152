"""The pretrained networks that an audit fetches from the Hugging Face Hub. All are under the Apache licence 2.0."""

PATCHES = "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"
DETECTOR = "facebook/detr-resnet-50@1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
OUTLINER = "facebook/sam2.1-hiera-tiny@de431c4043854a71d8101e17995dfe596bf101a5"
NAMER = "google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"


def how_to_copy(name: str) -> str:
    """For a machine with no network."""
    from huggingface_hub import constants

    repository, _, revision = name.partition("@")
    command = f"hf download {repository} --revision {revision} --include '*.json' --include model.safetensors"
    return (
        f"Where there is a network, run `{command}`, and copy the folder models--{repository.replace('/', '--')} from "
        f"that machine's Hugging Face cache into {constants.HF_HUB_CACHE}."
    )
